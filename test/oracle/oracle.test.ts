import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { generate } from './generate.js';
import { countRuns, countSavepoints, totals } from './paths.js';
import { checkWithFaults, PROGRAMS_AT_ONCE } from './with-faults.js';
import { checkWithoutFaults } from './without-faults.js';

it('runs generated programs as plain code would run them', async () => {
  onTestFinished(countSavepoints());
  for (let seed = 1; seed <= 300; seed++) countRuns(await checkWithoutFaults(seed, generate(seed)));
  const endings = ['cancelled', 'completed', 'failed'];
  const expected = [
    ...[0, 1, 2, 3].flatMap((depth) => endings.map((ending) => `depth ${depth}: ${ending}`)),
    'depth 0: terminated',
    'depth 1: terminated',
    'depth 0: stuck, rightly',
    'depth 0: waiting, rightly',
    'children of undos',
    'children not started: already_exists',
    'turns left to a task in a crowd',
    'logs taken back',
    'replays that began tools again',
  ];
  expect(expected.filter((path) => !totals[path])).toEqual([]);
});

it('does so under faults, cancels, terminates and deploys', async () => {
  let cancels = 0;
  for (let seed = 1; seed <= 70; seed += PROGRAMS_AT_ONCE)
    cancels += (await checkWithFaults(seed)).report.faults.cancelled_run;
  expect(cancels).toBeGreaterThan(0);
});

it('has an oracle that imports nothing of the package', () => {
  const files = new Set(['./judge.js']);
  for (const file of files) {
    const source = readFileSync(new URL(file.replace(/js$/, 'ts'), import.meta.url), 'utf8');
    for (const [, imported] of source.matchAll(/from '(?!node:)(.+)';/g)) {
      expect(imported).toMatch(/^\.\/[\w-]+\.js$/);
      files.add(imported);
    }
  }
  expect(files).toContain('./plain-run.js');
});
