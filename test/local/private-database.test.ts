import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { preparePrivateDatabase } from '../../lib/local/private-database.js';
import { tempDir } from '../support/dev-process.js';

vi.mock('node:fs', { spy: true });
const { renameSync } = await vi.importActual<typeof fs>('node:fs');

const SHARED = 'shared-local-instance.db';
const contentsOf = (folder: string) =>
  Object.fromEntries(fs.readdirSync(folder).map((name) => [name, fs.readFileSync(join(folder, name), 'utf8')]));

function sharedFolder() {
  const folder = tempDir();
  fs.chmodSync(folder, 0o755);
  fs.writeFileSync(join(folder, SHARED), 'items');
  fs.writeFileSync(join(folder, `${SHARED}-journal`), 'journal');
  return folder;
}

it('gives each folder a key of its own, which lasts and which only its owner can read', () => {
  const folder = sharedFolder();
  const key = preparePrivateDatabase(folder);
  expect(preparePrivateDatabase(folder)).toBe(key);
  expect(preparePrivateDatabase(tempDir())).not.toBe(key);
  expect([folder, join(folder, 'access-key')].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

it.each([0, 1, 2])('moves a shared database and its journal, after a start that ended at rename %i', (renames) => {
  const folder = sharedFolder();
  for (let done = 0; done < renames; done++) vi.mocked(fs.renameSync).mockImplementationOnce(renameSync);
  vi.mocked(fs.renameSync).mockImplementationOnce(() => {
    throw new Error('killed');
  });
  expect(() => preparePrivateDatabase(folder)).toThrow('killed');
  const key = preparePrivateDatabase(folder);
  expect(contentsOf(folder)).toEqual({
    'access-key': `${key}\n`,
    [`${key}_us-east-1.db`]: 'items',
    [`${key}_us-east-1.db-journal`]: 'journal',
  });
});

it.each([
  ['two databases', (folder: string) => fs.writeFileSync(join(folder, SHARED), 'other items')],
  ['missing or damaged', (folder: string) => fs.rmSync(join(folder, 'access-key'))],
  ['missing or damaged', (folder: string) => fs.writeFileSync(join(folder, 'access-key'), '')],
])('says "%s" and changes nothing, where going on would hide data', (problem, harm) => {
  const folder = sharedFolder();
  preparePrivateDatabase(folder);
  harm(folder);
  const before = contentsOf(folder);
  expect(() => preparePrivateDatabase(folder)).toThrow(problem);
  expect(contentsOf(folder)).toEqual(before);
});
