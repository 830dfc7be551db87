import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { generate } from './generate.js';
import type { PlainRun } from './plain-run.js';
import { checkWithFaults, PROGRAMS_AT_ONCE } from './with-faults.js';
import { checkWithoutFaults } from './without-faults.js';

const endingOf = (run: PlainRun) => (run.current ? 'unfinished' : run.ending);

it('runs generated programs as plain code would run them', async () => {
  const endings = new Set();
  for (let seed = 1; seed <= 400; seed++) endings.add(endingOf(await checkWithoutFaults(seed, generate(seed))));
  expect([...endings].sort()).toEqual(['cancelled', 'completed', 'failed', 'terminated', 'unfinished']);
});

it('does so under faults, cancels, terminates and deploys', async () => {
  let cancels = 0;
  for (let seed = 1; seed <= 70; seed += PROGRAMS_AT_ONCE)
    cancels += (await checkWithFaults(seed)).report.faults.cancelled_run;
  expect(cancels).toBeGreaterThan(0);
});

it('has an oracle that imports nothing of the package', () => {
  const files = new Set(['./oracle.js']);
  for (const file of files) {
    const source = readFileSync(new URL(file.replace(/js$/, 'ts'), import.meta.url), 'utf8');
    for (const [, imported] of source.matchAll(/from '(?!node:)(.+)';/g)) {
      expect(imported).toMatch(/^\.\/[\w-]+\.js$/);
      files.add(imported);
    }
  }
  expect(files).toContain('./plain-run.js');
});
