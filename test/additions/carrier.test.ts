// A run whose process died in its second carried call. The result of its first has undefined in an array.
import { expect, it } from 'vitest';
import { carriedAt } from './carrier-app.js';
import { openFixture } from './table.js';

it('a stored carrier whose lease has expired hands its call on', async () => {
  const { store, now, body } = await openFixture('carrier');
  let runs = 0;
  const kept = carriedAt(store, now + 180_000, () => ++runs);
  await kept.deliver(body);
  expect(await kept.run()).toEqual({ id: 'r', status: 'completed', result: [true, 1] });
});

it('a stored call that has left its carrier is run by its own message', async () => {
  const { store, now, body } = await openFixture('left-call');
  const kept = carriedAt(store, now + 180_000, () => 'again');
  await kept.deliver(body);
  expect(await kept.run()).toEqual({ id: 'r', status: 'completed', result: [true, 'again'] });
});
