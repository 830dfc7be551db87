import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { watchSources } from '../../lib/local/watch.js';
import { tempDir } from '../support/dev-process.js';

async function project(...files: string[]) {
  // Only the part of a path below the project counts.
  const root = join(tempDir(), '.projects', 'dist');
  function write(file: string, text = '') {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  for (const file of files) write(file);
  const sources = await watchSources(root, join(root, 'data'), expect.fail);
  onTestFinished(sources.stop);
  const next = async () => (await sources.next(AbortSignal.timeout(30_000))).map((file) => relative(root, file));
  return { root, write, next };
}

test('dependencies, output, data, logs and hidden files are not sources', async () => {
  const others = ['node_modules/a/a.js', 'a/node_modules/a.js', '.git/a.json', 'data/stack.json', 'cdk.out/a.json'];
  others.push('dist/a.js', 'dev.log', '.#app.ts', 'app.ts~');
  const { write, next } = await project('database/a.ts', ...others);
  for (const file of [...others, 'database/a.ts']) write(file, 'changed');
  expect(await next()).toEqual(['database/a.ts']);
});

test('a deleted file is a change, and one written again as it was is not', async () => {
  const { root, write, next } = await project('a.ts', 'b.ts');
  write('a.ts', 'changed');
  expect(await next()).toEqual(['a.ts']);
  write('a.ts', 'changed');
  rmSync(join(root, 'b.ts'));
  expect(await next()).toEqual(['b.ts']);
});
