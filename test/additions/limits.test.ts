// A rate limit that is full, the delivery that has the only place and waits in its line, and two that wait for that place.
// Beside them, a wake-up that wakes others, and the look of an `each` that watches an item.
import { expect, it } from 'vitest';
import { toMessage } from '../../lib/aws/inbox.js';
import { HOUR } from '../../lib/model/duration.js';
import { readEnvelope } from '../../lib/runtime/events/envelope.js';
import { taskOf } from '../../lib/runtime/events/tasks.js';
import { limitedAt } from './limits-app.js';
import { openFixture } from './table.js';

it('the stored waiters are found through their lines, and start in order as the limits allow', async () => {
  const { store, now } = await openFixture('limits');
  const mailed = [];
  for (const hours of [0.5, 1, 2, 3, 4]) mailed.push(await limitedAt(store, now + hours * HOUR).wakeLines());
  expect(mailed).toEqual([[], ['b'], ['c'], ['d'], []]);
  expect(await store.listLines({ module: 'kept', subscription: 'Mail' })).toEqual([]);
});

it('the wake-up says how many to wake, and the look which item it watches', async () => {
  const { wakeUp, look } = await openFixture('limits');
  expect(toMessage(wakeUp).requeued.wakes).toBe(2);
  expect(taskOf(readEnvelope(look))).toMatchObject({ kind: 'look', watches: expect.stringMatching(/^01b8dac5-/) });
});
