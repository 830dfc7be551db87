// Runs that are started, nested and watched, in the real bundles. Stopping the stack checks every call against IAM.
import { createClient } from 'eventspine/client';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import app, { Import } from '../fixtures/family/app.js';
import { runCli } from '../support/cli.js';
import { frontEndOf } from '../support/front-end.js';
import { eventually, type Stack, startStack } from '../support/stack.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack('test/fixtures/family/cdk.ts');
});
afterAll(() => stack?.stop());

const RUNS = '/family/Import';
const reaches = (id: string, run: object) =>
  eventually(async () => expect((await stack.get(`${RUNS}/${id}?wait=0.2`)).body).toMatchObject(run));
const cli = async (...args: string[]) => (await runCli([...args, '--data', stack.dataDir])).stdout;

it('a start with a key happens once, and its children answer', async () => {
  const headers = { 'idempotency-key': 'a key that is long enough for anyone' };
  const start = (more = {}) => stack.post(`${RUNS}?wait=10`, { id: 'a', rows: ['count', 'count'] }, more);
  await eventually(async () => expect((await start(headers)).status).toBe(200));
  expect((await start(headers)).body).toEqual({
    id: 'a',
    status: 'completed',
    revision: expect.any(Number),
    stuck: false,
    result: { imported: 2 },
    progress: { done: 2 },
  });
  expect((await start()).body.code).toBe('already_exists');
});

it('a parent is stuck with its child, an operator is led to that, and a cancel ends the others', async () => {
  await stack.post(RUNS, { id: 'b', rows: ['count', 'fail', 'sleep'] });
  await reaches('b', { stuck: true, progress: { done: 1 } });
  const parent = await cli('runs', 'show', 'Import', 'b');
  expect(parent).toMatch(
    /is running, stuck.*Progress: \{"done":1\}.*Stuck children \(1\):\n {2}Row "b-1".*It is down/s,
  );
  const [child, traced] = await Promise.all([
    cli('runs', 'show', 'Row', 'b-1'),
    cli('trace', /start event is (\S+)\./.exec(parent)[1]),
  ]);
  expect(child).toContain('It is the child "row 1" of Import "b".');
  expect(traced).toMatch(
    /Row\/b-1 {2}start.*Import +b +running, stuck +\{"done":1\}.*Row +b-1 +running, stuck +Import "b"/s,
  );

  await cli('runs', 'terminate', 'Row', 'b-1', '--yes');
  await reaches('b', { stuck: false });
  expect((await stack.send('DELETE', `${RUNS}/b`)).status).toBe(200);
  await reaches('b', { status: 'cancelled' });
  const fromApi = stack.calls.filter(({ label }) => label === 'family api').map(({ action }) => action);
  expect(fromApi).toEqual(expect.arrayContaining(['Query', 'BatchGetItem', 'DeleteItem']));
});

it("the client starts a run within its function's role", async () => {
  const own = Object.keys(stack.template.Resources).find((id) => /^Own[\dA-F]{8}$/.test(id));
  vi.stubEnv('AWS_ENDPOINT_URL', stack.awsEndpoint);
  vi.stubEnv('AWS_ACCESS_KEY_ID', own);
  vi.stubEnv('EVENTSPINE_TABLE', stack.tableName);
  vi.stubEnv('EVENTSPINE_RETENTION_MS', '86400000');
  const client = createClient(app);
  const start = () => client.start(Import, { id: 'c', rows: ['count'] }, { idempotencyKey: 'k' });
  expect(await start()).toEqual({ id: 'c', status: 'running' });
  await reaches('c', { status: 'completed' });
  expect((await start()).result).toEqual({ imported: 1, hidden: true });
  expect(stack.calls.filter(({ caller }) => caller === own).map(({ action }) => action)).toContain(
    'TransactWriteItems',
  );
  vi.unstubAllEnvs();
});

it('a generated client has the type of the result from "output" alone', async () => {
  const { visit } = await frontEndOf(app, 'importer.ts');
  expect(await visit(stack.url)).toEqual([2, 2]);
});
