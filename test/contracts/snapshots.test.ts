import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import invoices from '../../examples/invoices/app.js';
import rentals from '../../examples/rentals/app.js';
import shop from '../../examples/shop/app.js';
import tickets from '../../examples/tickets/app.js';
import { checkApp } from '../../lib/contracts/check.js';
import { snapshotOf } from '../../lib/contracts/snapshot.js';
import { readSnapshot } from '../../lib/contracts/snapshot-file.js';
import { runCli } from '../support/cli.js';
import { asJson } from './described.js';

const folder = mkdtempSync(join(tmpdir(), 'eventspine-contracts-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name: string, content: string) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const text = JSON.stringify(snapshotOf(shop), null, 2);

it.for(Object.entries({ shop, rentals, tickets, invoices }))('has a fresh snapshot of %s', ([name, app]) => {
  const hint = `Run: eventspine check --update --entry examples/${name}/app.ts`;
  expect(readSnapshot(`examples/${name}/app.contracts.json`), hint).toEqual(asJson(snapshotOf(app)));
});

it('reads a snapshot that was saved with a BOM and CRLF', () => {
  const snapshot = readSnapshot(saved('windows.json', `\ufeff${text.replaceAll('\n', '\r\n')}`));

  expect(snapshot && checkApp(shop, snapshot).status).toBe('current');
});

it.for([
  ['is cut short', text.slice(0, 99), /bad.json cannot be read as a snapshot: .* Restore it/s],
  ['is another file', 'null', /missing or misshapen/],
  ['lacks a part', text.replace('"aggregates"', '"x"'), /missing or misshapen/],
  ['has a misshapen schema', text.replace('"required": [', '"required": 1, "x": ['), /cannot be read as a snapshot/],
  ['holds a merge conflict', `<<<<<<< HEAD\n${text}`, /merge conflict/],
  ['is newer', '{"eventspineContracts": 2}', /has format 2.*Upgrade eventspine/],
] as const)('names the fault when the snapshot %s', ([, content, message]) => {
  expect(() => readSnapshot(saved('bad.json', content))).toThrow(message);
});

function entryOf(name: string, parts: string) {
  const from = (file: string) => JSON.stringify(resolve(file));
  return saved(
    name,
    `import { appWith } from ${from('test/contracts/apps.ts')};
    const opaque = { '~standard': { validate: (value) => ({ value }) } };
    console.log('Loading');
    export default appWith(${parts});`,
  );
}

it.concurrent('asks for a snapshot, writes it beside the entry, and exits with 1 on a break', async () => {
  const check = (...args: string[]) => runCli(['check', '--entry', join(folder, 'app.ts'), ...args]);
  entryOf('app.ts', '{}');
  expect(await check()).toMatchObject({ code: 1, stderr: expect.stringMatching(/no snapshot at .*--update/) });
  expect(await check('--update')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Wrote /) });
  const written = readFileSync(join(folder, 'app.contracts.json'), 'utf8');

  entryOf('app.ts', '{ route: false }');
  const { code, stdout } = await check('--json');
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { status: 'breaking', findings: [{ code: 'route_removed' }] }]);
  expect(readFileSync(join(folder, 'app.contracts.json'), 'utf8')).toBe(written);
});

it.concurrent('prints nothing but the document, and warns once of schemas that it leaves open', async () => {
  const entry = entryOf('opaque.ts', '{ input: opaque }');
  const { code, stdout, stderr } = await runCli(['export', 'openapi', '--entry', entry]);

  expect([code, JSON.parse(stdout).openapi]).toEqual([0, '3.1.0']);
  expect(stderr).toMatch(/^Loading\nWarning: .*sales.Place.input.\n$/);
});
