// A workflow's second queue and function, in the real bundles. Stopping the stack checks every call against IAM.
import { afterAll, beforeAll, expect, it } from 'vitest';
import { connect } from '../../lib/cli/operator-command.js';
import { doctor } from '../../lib/operator/doctor.js';
import { status } from '../../lib/operator/status.js';
import { startService } from '../fixtures/long/service.js';
import { eventually, type Stack, startStack } from '../support/stack.js';

let app: Stack;
let service: Awaited<ReturnType<typeof startService>>;
beforeAll(async () => {
  service = await startService();
  app = await startStack('test/fixtures/long/cdk.ts', { env: { SERVICE_URL: service.url } });
});
afterAll(async () => {
  service?.stop();
  await app?.stop();
});

const started = (id: string) => eventually(() => expect(service.starts(id)).toHaveLength(1));
const ended = (id: string, result: string) =>
  eventually(async () => expect((await app.get(`/jobs/Work/${id}`)).body.result).toBe(result));
const operated = () => connect({ data: app.dataDir });

it('long calls hold up neither turns nor each other', async () => {
  const ids = ['a', 'b', 'c', 'd', 'e'];
  for (const id of ids) await app.post('/jobs/Ask', { id });
  await Promise.all(ids.map(started));
  await app.post('/jobs/Ask', { id: 'quick', calls: false });
  await ended('quick', 'no call');
  expect((await status(await operated())).subscriptions[0].inFlight).toBeGreaterThanOrEqual(ids.length);
  for (const id of ids) service.answer(id);
  await Promise.all(ids.map((id) => ended(id, `answer ${id}`)));
  expect(ids.flatMap(service.starts)).toHaveLength(ids.length);
});

it('doctor proves the queue of the calls too', async () => {
  expect(await doctor(await operated(), 60_000)).toMatchObject([{ broken: null }]);
  await app.pause('Work calls');
  await eventually(async () =>
    expect(await doctor(await operated(), 2000)).toMatchObject([
      { broken: 'queue', advice: expect.stringContaining('the queue of its calls') },
    ]),
  );
});

it('a call that waits in its queue runs once after a deploy has removed that queue', async () => {
  await app.pause('Work calls');
  const queued = async () => (await (await operated()).subscriptions[0].callsQueue.describe()).visible;
  const before = await queued();
  await app.post('/jobs/Ask', { id: 'left' });
  await eventually(async () => expect(await queued()).toBe(before + 1));
  await app.reload({ SERVICE_URL: service.url, WITHOUT_TIMEOUT: '1' });
  await started('left');
  service.answer('left');
  await ended('left', 'answer left');
  expect(service.starts('left')).toHaveLength(1);
});
