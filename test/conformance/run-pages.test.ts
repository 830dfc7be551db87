import { beforeAll, describe, expect, test } from 'vitest';
import { pagePartition } from '../../lib/aws/keys.js';
import { PAGE_CHARACTERS, pageKey, readPages } from '../../lib/runtime/state/run-pages.js';
import { MemoryStore, type Store } from '../../lib/testing/memory/store.js';
import { createTable } from '../support/aws-ports.js';
import { FINISHED, fresh, idAt, outcomeOf, rowOf, STORES, T, transaction, UNFINISHED, write } from './stores.js';

const pagesRef = () => ({ module: fresh(), subscription: 'S', log: idAt(0) });
const runOf = ({ module }) => ({ module, aggregate: 'run.S', id: 'r' });
const ALL = { from: '#', to: '~' };

describe.each(STORES)("a run's storage $name", ({ open }) => {
  let store: Store;
  beforeAll(async () => {
    store = await open();
  });
  const commit = async (ref, pages, parts = {}) => {
    const { token, writes } = transaction(parts);
    const all = [...writes, ...pages.map((page) => ({ kind: 'page', ref, page }))];
    return outcomeOf(await store.commit({ token, writes: all }));
  };

  test('pages are listed by key, with both ends, for their own run alone', async () => {
    const ref = pagesRef();
    const pages = ['each#a', 'each#a#00000000', 'log#00000000', 'log#00000001'].map((key) => ({
      key,
      text: `${key}\n😀`,
    }));
    await commit(ref, pages.toReversed());
    for (const other of [{ log: idAt(1) }, { subscription: 'Other' }, { module: fresh() }])
      await commit({ ...ref, ...other }, [{ key: 'log#00000000', text: 'other' }]);
    const list = (range) => store.listPages(ref, range);
    expect(await list(ALL)).toEqual({ items: pages, more: false });
    expect(await list({ from: 'each#a', to: 'each#a' })).toEqual({ items: [pages[0]], more: false });
    expect(await list({ from: pages[1].key, to: pages[2].key })).toEqual({ items: pages.slice(1, 3), more: false });
    expect(await list({ ...ALL, limit: 3 })).toEqual({ items: pages.slice(0, 3), more: true });
    expect(await list({ from: 'each#a ', to: '~', limit: 4 })).toEqual({ items: pages.slice(1), more: false });
    expect(await store.listPages(pagesRef(), ALL)).toEqual({ items: [], more: false });
  });

  test("a page is written, or replaced, only together with its run's item", async () => {
    const ref = pagesRef();
    const put = (text, expected) => commit(ref, [{ key: 'k', text }], { aggregates: [write(runOf(ref), expected)] });
    const texts = async () => (await store.listPages(ref, ALL)).items.map(({ text }) => text);
    expect([await put('lost', 1), await texts()]).toEqual(['stale', []]);
    expect([await put('first', undefined), await texts()]).toEqual(['committed', ['first']]);
    expect([await put('lost', undefined), await texts()]).toEqual(['stale', ['first']]);
    expect([await put('second', 1), await texts()]).toEqual(['committed', ['second']]);
  });

  test('the largest pages fit, and are read whole though one answer cannot hold them', async () => {
    const ref = pagesRef();
    const texts = [...'€₤₥₦₧'].map((character) => character.repeat(PAGE_CHARACTERS));
    const pages = texts.map((text, at) => ({ key: pageKey('log', at), text }));
    expect(await commit(ref, pages)).toBe('committed');
    const read = await readPages(store, ref, 'log', 0, 5);
    expect(read.map((text, at) => text === texts[at])).toEqual(Array(5).fill(true));
  });

  test('a page that has its expiry reads as before', async () => {
    const [ref, page] = [pagesRef(), { key: 'k', text: 'é' }];
    await commit(ref, [page]);
    await store.expirePage(ref, page, T);
    expect((await store.listPages(ref, ALL)).items).toEqual([page]);
  });

  test('a page is deleted alone, and deleting one that is not there does nothing', async () => {
    const ref = pagesRef();
    const other = { ...ref, log: idAt(1) };
    const pages = ['dead#a', 'dead#ab'].map((key) => ({ key, text: 't' }));
    for (const one of [ref, other]) await commit(one, pages);
    for (const one of [ref, ref, pagesRef()]) await store.deletePage(one, 'dead#a');
    const left = await Promise.all([ref, other].map(async (one) => (await store.listPages(one, ALL)).items));
    expect(left).toEqual([pages.slice(1), pages]);
  });

  test("a run's item keeps its format", async () => {
    const ref = runOf(pagesRef());
    for (const [expected, format] of [
      [undefined, undefined],
      [1, 2],
    ]) {
      const next = { version: (expected ?? 0) + 1, state: '{}', format };
      await commit(undefined, [], { aggregates: [{ ref, expected, next }] });
      const found = [await store.getAggregate(ref), ...(await store.getAggregates([ref]))];
      expect([...found, ...(await store.getDeliveries([], [ref])).aggregates]).toEqual([next, next, next]);
    }
  });

  describe.each(['absent', ...UNFINISHED, ...FINISHED])('a row that is %s', (status) => {
    test.each([
      [undefined, ['absent']],
      [3, UNFINISHED],
      [2, []],
    ])('is finished by a commit that saw the revision %s only if among %j', async (rev, passing: string[]) => {
      const pages = pagesRef();
      const ref = { module: pages.module, subscription: 'S', eventId: idAt(0) };
      const [before, row] = [
        status === 'absent' ? undefined : rowOf(status, { rev: 3 }),
        rowOf('skipped', { due: T + 1 }),
      ];
      if (before) await store.putDelivery(ref, before, { is: 'unfinished' });
      const passes = passing.includes(status);
      const claim = { kind: 'delivery', ref, row, seen: { rev } };
      expect(await commit(pages, [{ key: 'k', text: 't' }], { claim })).toBe(passes ? 'committed' : 'duplicate');
      expect((await store.getDeliveries([ref])).rows).toEqual([passes ? row : before]);
      expect((await store.listPages(pages, ALL)).items).toHaveLength(Number(passes));
    });
  });
});

test('each store records the expiry of a page', async () => {
  const [ref, page] = [pagesRef(), { key: 'k', text: 't' }];
  const [memory, { table, store }] = [new MemoryStore(() => T), await createTable()];
  for (const one of [memory, store]) await one.expirePage(ref, page, T);
  expect([...memory.pages.values()][0].get('k').expiresAt).toBe(T);
  const item = await table.get({ pk: pagePartition(ref), sk: 'k' });
  expect(item).toMatchObject({ format: { N: '2' }, ttl: { N: String(T / 1000) } });
});

test('DynamoDB refuses format 2 in an aggregate, and format 3 in a run or a page', async () => {
  const [ref, { table, store }] = [pagesRef(), await createTable()];
  const put = (pk: string, format: string) =>
    table.put({ pk: { S: pk }, sk: { S: '-' }, format: { N: format }, version: { N: '1' }, records: { S: 't' } });
  await put(`A#${ref.module}#Order#r`, '2');
  await put(`A#${ref.module}#run.S#r`, '3');
  await put(pagePartition(ref), '3');
  const newer = { code: 'newer_format' };
  await expect(store.getAggregate({ ...runOf(ref), aggregate: 'Order' })).rejects.toMatchObject(newer);
  await expect(store.getAggregate(runOf(ref))).rejects.toMatchObject(newer);
  await expect(store.listPages(ref, ALL)).rejects.toMatchObject(newer);
});
