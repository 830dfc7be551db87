// Request keys that record who may get their answers again.
import { expect, it } from 'vitest';
import { give } from './access-app.js';
import { openFixture } from './table.js';

it.each([
  { id: 'named', owner: 'ann' },
  { id: 'spread', owner: 'ann' },
  { id: 'given', owner: 'bob' },
])('the stored key "$id" answers its own tenant alone', async (input) => {
  const { store, now } = await openFixture('access');
  expect(await give(store, now + 1000, input, { tenant: 'A', exp: '2' })).toMatchObject({ repeated: true });
  await expect(give(store, now + 1000, input, { tenant: 'B', exp: '1' })).rejects.toMatchObject({ code: 'forbidden' });
});
