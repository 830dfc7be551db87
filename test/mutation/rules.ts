import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Edit {
  readonly path: string;
  readonly from?: string;
  readonly to?: string;
}

export const NO_EDIT: Edit = { path: 'no file' };

export function testsFail(edit: Edit, include: string[]): boolean {
  const env = { ...process.env, NO_COLOR: '1', EDIT: JSON.stringify({ ...edit, include }) };
  const args = [
    'node_modules/vitest/vitest.mjs',
    'run',
    '--config',
    'test/mutation/rules.config.ts',
    '--root',
    '.',
    '--bail',
    '1',
  ];
  // An edit that does not compile fails a file, and no test.
  return /Tests +\d+ failed|Errors +\d+ error/.test(
    spawnSync(process.execPath, args, { env, encoding: 'utf8' }).stdout,
  );
}

/**
 * Makes one edit at a time to the real code, and fails unless the tests notice each. Arguments on the command line choose
 * the rules that contain them.
 * @param edits the rule, a file of the folder, the text to replace, what replaces it, and what must notice, if that differs
 */
export async function removeRules(
  folder: string,
  notices: (edit: Edit, by: string) => Promise<boolean> | boolean,
  edits: string[][],
) {
  const words = process.argv.slice(2);
  const chosen = edits
    .filter(([rule]) => words.length === 0 || words.some((word) => rule.includes(word)))
    .map(([rule, file, from, to, by]) => ({ rule, by, edit: { path: join(folder, `${file}.ts`), from, to } }));
  for (const { path, from } of chosen.map(({ edit }) => edit))
    if (readFileSync(path, 'utf8').split(from).length !== 2) throw new Error(`${path} must hold this once: ${from}`);
  for (const by of new Set(chosen.map(({ by }) => by)))
    if (await notices(NO_EDIT, by)) throw new Error('The tests fail with no edit.');
  for (const { rule, edit, by } of chosen) {
    const isCaught = await notices(edit, by);
    console.log(`${isCaught ? 'caught' : 'MISSED'}  ${rule}`);
    if (!isCaught) process.exitCode = 1;
  }
}
