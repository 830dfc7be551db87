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

test('the error for an event that a workflow does not declare names the option that lacks it', () => {
  const { stdout } = spawnSync('npx', ['tsc', '-p', join(import.meta.dirname, 'errors')], { encoding: 'utf8' });
  const errors = stdout.trim().split(/\n(?=\S)/);
  const named = errors.map((error) =>
    [/\((\d+),/.exec(error)?.[1], /mustBeInThe(\w+?)Option/.exec(error)?.[1]].join(' '),
  );
  expect([...new Set(named)]).toEqual(['14 Awaits', '15 Awaits', '16 Emits', '26 Awaits', '27 Awaits', '28 Emits']);
  expect(stdout).not.toContain('never');
});
