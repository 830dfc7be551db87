import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { writeOutput } from '../../lib/contracts/snapshot-file.js';

const folder = mkdtempSync(join(tmpdir(), 'eventspine-output-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('an output file gets the folders that it lacks', () => {
  const file = join(folder, 'docs', 'api', 'openapi.json');
  writeOutput(file, '{}');
  expect(readFileSync(file, 'utf8')).toBe('{}\n');
});

test('an output file that cannot be written is named', () => {
  expect(() => writeOutput(folder, '{}')).toThrow(`${folder} could not be written.`);
});
