// Runs with pages, in the real bundles. Stopping the stack checks every call against IAM.
import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { connect } from '../../lib/cli/operator-command.js';
import { terminateRun } from '../../lib/runtime/workflows/control.js';
import { eventually, type Stack, startStack } from '../support/stack.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack('test/fixtures/runs/cdk.ts');
});
afterAll(() => stack?.stop());

const text = 'shown'.padStart(5000);
const runOf = async (id: string) => (await stack.get(`/runs/Flow/${id}`)).body;
const unstuck = { revision: expect.any(Number), stuck: false };
async function items(prefix: string) {
  const { Items } = await stack.dynamodb.send(new ScanCommand({ TableName: stack.tableName, ConsistentRead: true }));
  return Items.filter(({ pk }) => pk.S.startsWith(prefix));
}
async function expectPagesToExpire(id: string) {
  const [run] = await items(`A#runs#run.Flow#${id}`);
  const pages = await items(`J#runs#Flow#${JSON.parse(run.state.S).log.id}`);
  expect([run.format.N, pages.length > 2]).toEqual(['2', true]);
  for (const { ttl } of pages) expect(Number(ttl?.N)).toBeGreaterThan(Number(run.ttl?.N));
}

it.concurrent('a run with pages is read through its route, ends, and gives its pages their expiry', async () => {
  await stack.post('/runs/Start', { id: 'long', text });
  const progress = { done: 2, discarded: 0, of: 2 };
  await eventually(async () =>
    expect(await runOf('long')).toEqual({ id: 'long', status: 'waiting', ...unstuck, progress }),
  );
  // So `allow` has been given the start event from a page.
  expect((await items('A#runs#run.Flow#long'))[0].state.S).not.toContain('shown');
  await stack.post('/runs/Reply', { id: 'long', text: 'yes' });
  await eventually(() => expectPagesToExpire('long'));
  expect((await runOf('long')).result).toEqual({ done: 2, lengths: [5000, 1000], reply: 'yes' });
});

it.concurrent('a run that is terminated in an each closes its items, and gives its pages their expiry', async () => {
  await stack.post('/runs/Start', { id: 'endless', text });
  const rows = () => items('D#runs#Flow#');
  const open = async () => (await rows()).filter(({ envelope }) => envelope?.S.includes('"run":"endless"'));
  await eventually(async () => expect((await open()).filter(({ putoff }) => putoff)).toHaveLength(2));
  const workflow = { name: 'Flow', ref: { module: 'runs', subscription: 'Flow' } };
  await terminateRun(await connect({ data: stack.dataDir }), workflow, 'endless');
  await eventually(() => expectPagesToExpire('endless'));
  expect([await runOf('endless'), await open()]).toMatchObject([
    { id: 'endless', status: 'terminated', ...unstuck },
    [],
  ]);
});
