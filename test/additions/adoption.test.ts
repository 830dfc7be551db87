// An open delivery whose keyless dispatch has been adopted by the key "first".
import { expect, it } from 'vitest';
import { receive } from './dispatches-app.js';
import { openFixture } from './table.js';

it('an adopted dispatch is not repeated, and is not adopted by a second key', async () => {
  const { store, now, record } = await openFixture('adoption');
  await receive(store, now + 60_000, record, async (charge) => {
    await charge('a', 1, { key: 'second' });
    await charge('a', 1, { key: 'first' });
  });
  expect((await store.getAggregate({ module: 'kept', aggregate: 'Account', id: 'a' })).state).toBe('{"cents":2}');
});
