// Two passes that check indexes after an upgrade. That of the `listBy` has found a difference, and that of the name has not.
import { expect, it } from 'vitest';
import { clubAt } from './checking-app.js';
import { openFixture } from './table.js';

async function open() {
  const { store, now, bodies } = await openFixture('checking');
  return Object.assign(clubAt(store, now, 2), { bodies });
}

it('find goes on, while the list and new values wait', async () => {
  const { find, ids, put } = await open();
  expect((await find('ann')).id).toBe('a');
  await expect(ids('red')).rejects.toMatchObject({ code: 'index_building' });
  await expect(put({ id: 'b', name: 'bob' })).rejects.toMatchObject({ code: 'index_building' });
});

it('the passes go on to their end', async () => {
  const { bodies, receive, sweep, sent, ids, put } = await open();
  for (const body of bodies) await receive(body);
  await sweep();
  // Another compiler may print the functions differently, and the passes then begin again.
  for (const body of sent) await receive(body);
  await sweep();
  await put({ id: 'b', team: 'red', name: 'bob' });
  expect(await ids('red')).toEqual(['a', 'b']);
});
