import { beforeAll, describe, expect, test } from 'vitest';
import { positionAt } from '../../lib/runtime/events/event-ids.js';
import type { Store } from '../../lib/testing/memory/store.js';
import { eventOf, fresh, idAt, rowOf, STORES, T, transaction } from './stores.js';

describe.each(STORES)('SweepStore and OperatorStore $name', ({ open }) => {
  let store: Store;
  const ref = { module: 'm', subscription: 'S' };
  const put = (to, eventId, status, due) =>
    store.putDelivery({ ...to, eventId }, rowOf(status, { due: T + due }), { is: 'unfinished' });
  const ids = (...times) => times.map((ms) => idAt(ms));
  beforeAll(async () => {
    store = await open();
    const events = [...ids(3, 1, 5, 2, 4), idAt(3, 'f')].map((id) => eventOf('a.b.C', id));
    await store.commit(transaction({ events: [...events, eventOf('a.b.CC', idAt(6))] }));
    await put(ref, idAt(3), 'pending', 10);
    await put(ref, idAt(1), 'retrying', 30);
    await put(ref, idAt(5), 'pending', 20);
    await put(ref, idAt(2), 'dead', 15);
    await put(ref, idAt(4), 'pending', 5);
    await put(ref, idAt(4), 'done', 5);
    await put(ref, idAt(3, 'f'), 'pending', 1);
    await put({ ...ref, subscription: 'SS' }, idAt(6), 'pending', 1);
  });

  describe.each([
    ['listEventIds', 'a.b.C'],
    ['listDeliveryIds', ref],
  ])('%s', (method, owner) => {
    const list = (range) => store[method](owner, { shard: '0', from: idAt(0), to: idAt(9), limit: 10, ...range });
    test.each([
      ['keeps to its owner and shard, in order', {}, ids(1, 2, 3, 4, 5), false],
      ['reads another shard', { shard: 'f' }, [idAt(3, 'f')], false],
      ['includes both ends', { from: idAt(2), to: idAt(4) }, ids(2, 3, 4), false],
      ['puts a position before its millisecond', { from: positionAt(T + 2), to: positionAt(T + 4) }, ids(2, 3), false],
      ['says when there is more', { limit: 2 }, ids(1, 2), true],
      ['has no more in an empty range', { from: idAt(7) }, [], false],
    ])('%s', async (_, range, items, more) => {
      expect(await list(range)).toEqual({ items, more });
    });
    test('refuses a range that runs backwards', async () => {
      await expect(list({ from: idAt(4), to: idAt(2) })).rejects.toMatchObject({ code: 'storage_failed' });
    });
  });

  test('envelopes line up with the refs', async () => {
    const [one, two] = ids(1, 2).map((id) => eventOf('a.b.C', id));
    expect(await store.getEnvelopes([two, { ...one, type: 'a.b.CC' }, one])).toEqual([
      two.envelope,
      undefined,
      one.envelope,
    ]);
  });

  test('the latest events come newest first', async () => {
    expect(await store.latestEventIds('a.b.C', '0', 3)).toEqual(ids(5, 4, 3));
    expect(await store.latestEventIds('a.b.C', '1', 3)).toEqual([]);
    expect(await store.latestEventIds('a.b.C', '0', 2, idAt(4))).toEqual(ids(3, 2));
  });

  const entry = (ms, due) => ({ eventId: idAt(ms), due: T + due });
  test.each([
    ['gives open rows, earliest first', {}, [entry(3, 10), entry(5, 20), entry(1, 30)], false],
    ['keeps dead rows apart', { state: 'dead' }, [entry(2, 15)], false],
    ['includes "until"', { until: T + 20 }, [entry(3, 10), entry(5, 20)], false],
    ['includes "from"', { from: T + 20 }, [entry(5, 20), entry(1, 30)], false],
    ['goes on after an entry from a time', { from: T + 20, after: entry(5, 20) }, [entry(1, 30)], false],
    ['says when there is more', { limit: 1 }, [entry(3, 10)], true],
    ['goes on after an entry', { after: entry(3, 10) }, [entry(5, 20), entry(1, 30)], false],
    ['goes on after an entry that has gone', { after: entry(4, 25) }, [entry(1, 30)], false],
  ])('listDue %s', async (_, query, items, more) => {
    expect(await store.listDue(ref, { shard: '0', state: 'open', limit: 10, ...query })).toEqual({ items, more });
  });

  test('paging gives each of the rows that are due together once', async () => {
    const own = { ...ref, module: fresh() };
    for (const id of ids(4, 2, 5, 1, 3)) await put(own, id, 'pending', 0);
    const seen = [];
    for (let more = true; more; ) {
      const page = await store.listDue(own, { shard: '0', state: 'open', limit: 2, after: seen.at(-1) });
      seen.push(...page.items);
      more = page.more;
    }
    expect(seen.map(({ eventId }) => eventId).sort()).toEqual(ids(1, 2, 3, 4, 5));
  });

  const cursorOf = (module, subscription = 'S', eventName = 'a.b.C') => ({
    module,
    subscription,
    eventName,
    position: '2',
    late: '1',
    began: T,
  });

  test('a cursor is made once, and moves only from where it was seen', async () => {
    const first = cursorOf(fresh());
    const next = { ...first, position: '3', gapUntil: Number.MAX_SAFE_INTEGER };
    expect(await store.putCursor(next, first)).toBe(false);
    expect(await store.putCursor(first, undefined)).toBe(true);
    for (const seen of [undefined, next, { ...first, late: '0' }])
      expect(await store.putCursor(next, seen)).toBe(false);
    expect(await store.listCursors(first.module)).toEqual([first]);
    expect(await store.putCursor(next, first)).toBe(true);
    expect(await store.listCursors(first.module)).toEqual([next]);
  });

  test("a module's cursors come in order, and one can be deleted twice", async () => {
    const module = fresh();
    const [a, b, c] = [cursorOf(module), cursorOf(module, 'S', 'a.b.D'), cursorOf(module, 'S-2')];
    for (const cursor of [c, a, cursorOf(`${module}2`), b]) await store.putCursor(cursor, undefined);
    expect(await store.listCursors(module)).toEqual([a, b, c]);
    await store.deleteCursor(b);
    await store.deleteCursor(b);
    expect(await store.listCursors(module)).toEqual([a, c]);
  });
});
