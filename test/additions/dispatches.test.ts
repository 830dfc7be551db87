// Two open deliveries of a plain handler, each with a keyed dispatch and one whose input had changed.
import { expect, it } from 'vitest';
import { receive } from './dispatches-app.js';
import { openFixture } from './table.js';

async function open(which: 'failed' | 'requeued' | 'looping') {
  const { store, now, records } = await openFixture('dispatches');
  const { id: eventId } = JSON.parse(records[which].body);
  return {
    receive: (handle) => receive(store, now + 10_000, records[which], handle),
    row: async () => (await store.getDeliveries([{ module: 'kept', subscription: 'Collect', eventId }])).rows[0],
    state: async () => (await store.getAggregate({ module: 'kept', aggregate: 'Account', id: which })).state,
  };
}

it.each(['failed', 'requeued'] as const)(
  'the %s delivery goes on at its third attempt, and repeats nothing',
  async (id) => {
    const { receive, row, state } = await open(id);
    await receive(async (charge) => {
      await charge(id, 1, { key: 'first' });
      await charge(id, 10, { key: 'k' });
      await charge(id, 100, { key: 'last' });
    });
    expect([await row(), await state()]).toMatchObject([{ status: 'done', attempts: 3 }, '{"cents":111}']);
  },
);

it('a run that leaves out the stored keyless dispatch is dead', async () => {
  const { receive, row } = await open('failed');
  await receive(() => undefined);
  expect((await row()).error).toMatch(/^key_required: /);
});

it('a stored trail names its loop', async () => {
  const { receive, row } = await open('looping');
  await receive(() => undefined);
  expect((await row()).error).toContain('by way of kept.v1.Due -> Collect -> kept.v1.Due');
});
