// The row of the event that started the run "fine", which names that run, and the run's item, which names its undos.
import { expect, it } from 'vitest';
import { showRun } from '../../lib/operator/runs.js';
import { trace } from '../../lib/operator/trace.js';
import { openFixture } from './table.js';

it('a stored row leads to its run, and the stored run has the names of its undos', async () => {
  const { store, now, eventId } = await openFixture('run-names');
  const events = ['box.v1.Placed'];
  const sources = [{ kind: 'events', type: events[0] }];
  const checkout = {
    name: 'Checkout',
    ref: { module: 'box', subscription: 'Checkout' },
    events,
    sources,
    startsOn: events,
  };
  const app = { store, clock: { now: () => now }, modules: [], subscriptions: [checkout], retentionMs: 0 };
  expect((await trace(app, eventId)).root.deliveries).toMatchObject([{ run: { id: 'fine', status: 'waiting' } }]);
  expect((await showRun(app, 'Checkout', 'fine')).namedUndos.map(({ name }) => name)).toEqual([
    'refund',
    'release the seat',
  ]);
});
