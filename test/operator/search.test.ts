import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/model/duration.js';
import { history, showAggregate } from '../../lib/operator/aggregates.js';
import { listEvents } from '../../lib/operator/events.js';
import { search } from '../../lib/operator/search.js';
import { trace } from '../../lib/operator/trace.js';
import { positionAt } from '../../lib/runtime/events/event-ids.js';
import { call } from '../../lib/testing/calls.js';
import { Close, Post, startLedger } from '../runtime/delivery/order/ledger.js';

async function startBank() {
  const app = await startLedger();
  const operator = app.runningApp();
  return {
    ...app,
    operator,
    find: (text: string, before?: string) => app.run(search(operator, text, before)),
    request: (correlationId: string, kinds = 'd') =>
      app.run(call(app.runtime, Post, { account: 'z', kinds }, { correlationId })),
  };
}

test.each(['a b', '100%', 'a/b#c', 'Ünï'])('the aggregate %j is found by its id, subject or path', async (id) => {
  const app = await startBank();
  await app.post('d', { account: id });
  const path = `bank/Account/${id}`;
  for (const text of [id, ` ${id}\r\n`, `Account/${id}`, path]) {
    expect((await app.find(text)).aggregates).toEqual([{ path, isDeleted: false }]);
  }
  for (const text of [path, `Account/${id}`]) {
    expect(await app.run(showAggregate(app.operator, text))).toMatchObject({ id, version: 1, state: { n: 1 } });
  }
  await app.run(call(app.runtime, Close, { id }, { correlationId: 'c' }));
  expect((await app.find(id)).aggregates).toEqual([{ path, isDeleted: true }]);
});

test('an event is found by its id in either case, or by the start of it', async () => {
  const app = await startBank();
  await app.post('dw');
  expect((await app.find(app.idOf(2).toUpperCase())).events).toMatchObject([{ id: app.idOf(2), subject: 'Account/a' }]);
  expect((await app.find(app.idOf(1).slice(0, 13))).events).toMatchObject([{ id: app.idOf(1) }]);
});

test('a correlation id is found behind 2,000 later events: a generated one at once, and any other in steps', async () => {
  const app = await startBank();
  const generated = app.runtime.clock.newId(app.runtime.clock.now());
  await app.request(generated, 'dw');
  await app.request('ticket-7');
  await app.run(app.sleep(HOUR));
  for (let n = 0; n < 25; n++) await app.request('other', 'd'.repeat(80));

  expect((await app.find(generated)).events).toHaveLength(2);
  const { events, unread } = await app.find('ticket-7');
  expect([events, (await app.find('ticket-7', unread.next)).events.length]).toEqual([[], 1]);
  expect(await app.find('nobody', unread.next)).toEqual({
    aggregates: [],
    runs: [],
    events: [],
    dead: [],
    waiting: [],
  });
});

test('events page back to the first, by type and by time', async () => {
  const app = await startBank();
  await app.post('dwdwd');
  await app.run(app.sleep(HOUR));
  await app.post('dd');
  async function pages(filter) {
    const { events, next } = await app.run(listEvents(app.operator, { limit: 2, ...filter }));
    const page = events.map(({ sequence }) => sequence);
    return next ? [page, ...(await pages({ ...filter, before: next }))] : [page];
  }
  expect(await pages({})).toEqual([[7, 6], [5, 4], [3, 2], [1]]);
  expect(await pages({ type: 'bank.v1.Withdrawn' })).toEqual([[4, 2]]);
  expect(await pages({ type: 'bank.v1.Deposited', before: '2030-01-01T00:30:00Z' })).toEqual([[5, 3], [1]]);
  await expect(pages({ type: 'Withdrawn' })).rejects.toThrow('Did you mean "bank.v1.Withdrawn"?');
});

test('an event from before a subscription is told from one that is on its way', async () => {
  const app = await startBank();
  await app.post('d');
  await app.run(app.sleep(MINUTE));
  const began = app.runtime.clock.now();
  for (const cursor of await app.store.listCursors('bank')) {
    await app.store.putCursor({ ...cursor, position: positionAt(began), late: positionAt(began), began }, cursor);
  }
  await app.post('d');
  const { events } = await app.run(history(app.operator, 'bank/Account/a', {}));
  expect(events.map(({ deliveries: [{ status, isBefore }] }) => [status, isBefore])).toEqual([
    ['unrecorded', undefined],
    ['unrecorded', true],
  ]);
  expect((await app.run(trace(app.operator, app.idOf(1)))).root.deliveries[0].isBefore).toBe(true);
});

test('a search that finds some events of a correlation id says that there may be older ones', async () => {
  const app = await startBank();
  await app.request('z');
  for (let n = 0; n < 25; n++) await app.request('other', 'd'.repeat(80));
  await app.request('z');
  const { aggregates, events, unread } = await app.find('z', '2030-01-02T00:00Z');
  expect([aggregates.length, events.length, (await app.find('z', unread.next)).events.length]).toEqual([1, 1, 1]);
});
