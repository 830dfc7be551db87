// Rebuilding a read model from the outbox, and changing how long that keeps events.
import { event, reject, subscription } from 'eventspine';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { DAY, HOUR, MINUTE } from '../../../lib/model/duration.js';
import { planBackfill } from '../../../lib/operator/backfill.js';
import { discard } from '../../../lib/operator/repair.js';
import { status } from '../../../lib/operator/status.js';
import { commitWork } from '../../../lib/runtime/commit/commit.js';
import { START, startVirtual } from '../../support/virtual.js';
import { club } from '../state/club.js';

const [Joined, Left] = ['Joined', 'Left'].map((name) => event(`other.v1.${name}`, z.object({ id: z.string() })));

/** Its queues are made an hour after the events that `emit` commits at once. */
function start(subscriptions) {
  const declared = club({}, (own) => ({ subscriptions: subscriptions(own) }));
  const app = startVirtual(declared.module, [Joined, Left], { requestMs: 0 });
  for (const { queue } of app.world.deployed) Object.assign(queue, { createdAt: START + HOUR });
  return {
    ...app,
    ...declared,
    async emit(contract, id: string, retentionMs = 30 * DAY) {
      const decide = async (unit) => unit.events.push({ contract, data: JSON.stringify({ id }) });
      const work = { name: 'test', cause: { correlationId: 'c', hops: 0 }, deadline: Infinity, decide };
      const before = { ...app.runtime.app, subscribers: [] };
      return (await app.run(commitWork({ ...app.runtime, app: before, retentionMs }, work))).events[0].id;
    },
    async loseMessages() {
      await app.relay();
      for (const { queue } of app.world.deployed) queue.held.clear();
    },
    caughtUp: async () => (await app.run(status(app.runningApp()))).subscriptions.map((one) => one.caughtUp),
  };
}

it('gets the events from before it was deployed, says when it has caught up, and leaves a deleted row absent', async () => {
  const app = start(({ Put, Drop }) => [
    subscription('Remove', { on: Left, from: 'beginning', command: Drop }),
    subscription('Add', { on: Joined, from: 'beginning', command: Put }),
    subscription('Live', { on: Joined, command: Put, input: () => ({ id: 'live' }) }),
  ]);
  for (const [contract, id] of [
    [Joined, 'stays'],
    [Joined, 'goes'],
    [Left, 'goes'],
  ])
    await app.emit(contract, id);
  await app.loseMessages();
  expect(await app.caughtUp()).toEqual([false, false, undefined]);
  await app.sweepAt(HOUR);
  expect(app.metrics.Recovered).toBeUndefined();
  await app.sweepAt(HOUR + 6 * MINUTE);
  expect(await app.caughtUp()).toEqual([false, false, undefined]);
  await app.drain();
  expect(await app.caughtUp()).toEqual([true, true, undefined]);
  expect(['stays', 'goes', 'live'].map((id) => app.state(app.Member, id) !== null)).toEqual([true, false, false]);
});

it('has not caught up while the last minutes before its deploy are still to be swept', async () => {
  const app = start(({ Put }) => [subscription('Add', { on: Joined, from: 'beginning', command: Put })]);
  await app.sweepAt(HOUR);
  expect(await app.caughtUp()).toEqual([false]);
});

const refuse = () => reject('no', 'No.');
it.each([
  ['a command', ({ Put }) => ({ command: Put })],
  ['a handler', () => ({ handle() {} })],
  ['a discard by policy', () => ({ handle: refuse, retry: { onFailure: 'discard' } })],
  ['a discard by an operator', () => ({ handle: refuse })],
])('the row of %s outlives an event that was written under a longer retention', async (_, options) => {
  const app = start((own) => [subscription('Add', { on: Joined, ...options(own) })]);
  const id = await app.emit(Joined, 'a', 400 * DAY);
  await app.drain();
  await app.run(discard(app.runningApp(), { subscription: 'Add', ids: 'all' }));
  expect(app.row(id).expiresAt).toBe(START + 420 * DAY);
});

it('a backfill says that it starts before what is kept, also after the retention has been raised', async () => {
  const app = start(({ Put }) => [subscription('Add', { on: Joined, command: Put })]);
  await app.emit(Joined, 'a', 10 * DAY);
  const plans = await app.run(Promise.all([10, 11].map((days) => planBackfill(app.runningApp(), 'Add', days * DAY))));
  expect(plans).toMatchObject([
    { limitedByRetention: false },
    { limitedByRetention: true, oldestEvent: new Date(START).toISOString() },
  ]);
});
