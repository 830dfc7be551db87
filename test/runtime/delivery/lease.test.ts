// With no fault, outside code runs once, however many copies of its message arrive.
import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/model/duration.js';
import { setPaused } from '../../../lib/operator/pause.js';
import { throttled } from '../../support/virtual.js';
import { startCounter } from './counter.js';

/** A plain handler that counts its runs, and then does the work. */
function startHandler(work, options = {}) {
  const starts = [];
  const app = startCounter((context) => starts.push(app.elapsed()) && work(app, starts.length, context), {
    plain: true,
    ...options,
  });
  return { ...app, starts };
}
const slowly = (app) => app.sleep(5 * SECOND);

describe('a copy that finds a live lease runs nothing, and spends no attempt', () => {
  it.each([
    ['the same message, at the same moment', 0, (_, batch) => batch],
    ['the same message, later', SECOND, (_, batch) => batch.map((message) => ({ ...message, receiveCount: 2 }))],
    ['another message', SECOND, (app) => app.world.publish(app.world.log.slice(0, 1)) && app.receive()],
  ])('%s', async (_, afterMs, copyOf) => {
    const app = startHandler(slowly, { retry: { maxAttempts: 1 } });
    const id = await app.ask();
    const batch = app.receive();
    await app.run(Promise.all([app.invoke(batch), app.sleep(afterMs).then(() => app.invoke(copyOf(app, batch)))]));
    await app.drain();
    expect([app.starts.length, app.row(id), app.metrics]).toMatchObject([1, { status: 'done', attempts: 1 }, {}]);
  });

  it('nor holds the row for a pause', async () => {
    const app = startHandler(async (self) => {
      await setPaused(self.runningApp(), 'Counting', true);
      await self.sleep(6 * SECOND);
      await self.invoke(batch);
      leases.push(self.row(id).lease);
    });
    const [id, leases] = [await app.ask(), []];
    const batch = app.receive();
    await app.run(app.invoke(batch));
    expect([leases, app.row(id).status]).toEqual([[expect.any(String)], 'done']);
  });
});

it('is taken although the reply to its write is lost', async () => {
  const app = startHandler(slowly);
  app.faults.putDelivery = (forward, _, row) => (row.lease ? forward().then(forward) : forward());
  const id = await app.ask();
  await app.drain();
  expect([app.starts.length, app.starts[0] < SECOND, app.row(id).attempts]).toEqual([1, true, 1]);
});

it('gives its attempt back if its write fails after it has landed', async () => {
  const app = startHandler(slowly, { retry: { maxAttempts: 1 } });
  let writes = 0;
  app.faults.putDelivery = (forward) => (writes++ === 0 ? forward().then(throttled) : forward());
  const id = await app.ask();
  await app.drain();
  expect([app.starts.length, app.row(id).status]).toEqual([1, 'done']);
});

it('is ended by the first sweep after a crash has let it expire, and its attempt stays counted', async () => {
  const app = startHandler((self, run) => run === 1 && self.crash());
  await app.sweepAt(0);
  const id = await app.ask();
  await app.run(app.invoke(app.receive()));
  await app.sweepAt(40 * SECOND);
  expect(app.receive()).toEqual([]);
  await app.sweepAt(100 * SECOND);
  expect([app.row(id), app.metrics.Recovered]).toMatchObject([{ lease: undefined, lapsed: true }, undefined]);
  await app.drain();
  expect([app.starts.length, app.starts[1] < 2 * MINUTE, app.row(id).attempts, app.count()]).toEqual([2, true, 2, 1]);
});

it('counts every crash, so a handler that always crashes runs maxAttempts times', async () => {
  const app = startHandler((self) => self.crash(), { retry: { maxAttempts: 2 } });
  const id = await app.ask();
  await app.drain();
  expect([app.starts.length, app.row(id)]).toMatchObject([
    2,
    { status: 'dead', error: expect.stringMatching(/no outcome/) },
  ]);
});

it('is not taken for a command', async () => {
  const app = startCounter();
  await app.ask();
  await app.drain();
  expect(app.requests).toEqual(['getDeliveries', 'commit']);
});
