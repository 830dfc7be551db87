// npm run mutate:workflows [-- WORDS OF A RULE]
// Takes one rule at a time out of the real workflow code, and fails unless that is noticed. An edit is the rule, a file of
// lib/runtime/workflows, the text to replace, what replaces it, and what must notice: the oracle, or a file of unit tests.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';
import { type Edit, NO_EDIT, removeRules, testsFail } from './rules.js';
import children from './workflow-edits/children.js';
import ending from './workflow-edits/ending.js';
import running from './workflow-edits/running.js';
import storing from './workflow-edits/storing.js';

const BUNDLE = 'node_modules/.cache/edited.mjs';

async function bundle(entry: string, { path, from, to }: Edit): Promise<void> {
  const edit: Plugin = {
    name: 'edit',
    setup: ({ onLoad }) =>
      onLoad({ filter: new RegExp(`${path}$`) }, () => ({
        contents: readFileSync(path, 'utf8').replace(from, to),
        loader: 'ts',
      })),
  };
  const options = { bundle: true, packages: 'external', platform: 'node', format: 'esm', logLevel: 'error' } as const;
  await build({ ...options, entryPoints: [entry], outfile: BUNDLE, plugins: [edit] });
}

/** The oracle runs without faults, and stops at the first disagreement. */
async function notices(edit: Edit, by: string): Promise<boolean> {
  await bundle(by === 'oracle' ? 'test/oracle/run.ts' : `test/runtime/workflows/${by}.test.ts`, edit);
  if (by !== 'oracle') return testsFail(NO_EDIT, ['test/mutation/edited-tests.ts']);
  const { stdout } = spawnSync(process.execPath, [BUNDLE, '--programs', '1000', '--bail'], { encoding: 'utf8' });
  return /^disagreements +1/m.test(stdout);
}

await removeRules('lib/runtime/workflows', notices, [...running, ...ending, ...storing, ...children]);
