import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('every file here compiles, except the lines that expect an error', () => {
  const here = import.meta.dirname;
  const { stdout, stderr, status } = spawnSync('npx', ['tsc', '-p', here, '--listFiles'], { encoding: 'utf8' });
  const lines = `${stdout}${stderr}`.split('\n');
  expect(lines.filter((line) => /error TS|^\s+\S/.test(line))).toEqual([]);
  expect(status).toBe(0);
  const cases = readdirSync(here).filter((file) => /(?<!\.test)\.ts$/.test(file));
  expect(lines).toEqual(expect.arrayContaining(cases.map((file) => join(here, file))));
});
