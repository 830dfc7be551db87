import { beforeAll, describe, expect, test } from 'vitest';
import type { Store } from '../../lib/testing/memory/store.js';
import { fresh, record, STORES, T } from './stores.js';

/** With the ids below, they would run together in a key that did not escape them. */
const TENANTS = [undefined, 'a', 'a#b', 'a/b', 'a%23b', 'é@'];
const IDS = ['b#x', 'b/x', 'x'];

describe.each(STORES)("tenants' keys $name", ({ open }) => {
  let store: Store;
  beforeAll(async () => {
    store = await open();
  });

  test('each tenant has its own aggregates, lists, entries, markers and request keys', async () => {
    const module = fresh();
    const refsOf = (tenant) => {
      const type = { module, aggregate: 'A', ...(tenant && { tenant }) };
      return {
        items: IDS.map((id) => ({ ...type, id })),
        list: { ...type, by: 'g' },
        sorted: { ...type, list: 'all', by: 'g' },
        marker: { ...type, name: 'email', hash: 'h' },
        request: { module, operation: 'Do', caller: 'me', key: 'k', tenant },
      };
    };
    for (const [at, tenant] of TENANTS.entries()) {
      const { items, sorted, marker, request } = refsOf(tenant);
      const next = (id) => ({ version: 1, state: `${at}`, listedBy: id === IDS[at % 3] ? 'g' : undefined });
      const writes = [
        ...items.map((ref) => ({ kind: 'aggregate', ref, expected: undefined, next: next(ref.id) })),
        { kind: 'entry', ref: sorted, key: `${at}`, isListed: true },
        { kind: 'marker', ref: marker, expected: undefined, owner: `${at}` },
        { kind: 'request', ref: request, record: record(T, `${at}`), now: T },
      ];
      expect(await store.commit({ token: fresh().slice(1), writes })).toEqual({ kind: 'committed' });
    }
    for (const [at, tenant] of TENANTS.entries()) {
      const { items, list, sorted, marker, request } = refsOf(tenant);
      const own = `${at}`;
      expect([
        (await store.getAggregates(items)).map(({ state }) => state),
        (await store.getDeliveries([], items)).aggregates.map(({ state }) => state),
        (await store.listAggregateIds(list, undefined, 10)).items,
        (await store.listEntries(sorted, { from: '0', to: '9', descending: false, limit: 10 })).items,
        await store.getOwner(marker),
        (await store.getRequest(request)).answer,
      ]).toEqual([[own, own, own], [own, own, own], [IDS[at % 3]], [own], own, own]);
    }

    await store.noteTenants({ module, aggregate: 'A' });
    const scanned = [];
    let position: string | undefined;
    do {
      const page = await store.scanAggregates(module, position, 100);
      scanned.push(...page.refs);
      position = page.position;
    } while (position);
    expect(new Set(scanned)).toEqual(new Set(TENANTS.flatMap((tenant) => refsOf(tenant).items)));
  });

  test('a type has tenants from when that is noted, and no other type has', async () => {
    const module = fresh();
    const types = [
      { module, aggregate: 'A' },
      { module, aggregate: 'run.A' },
      { module: fresh(), aggregate: 'A' },
    ];
    const answers = () => Promise.all(types.map((type) => store.hasTenants(type)));
    expect(await answers()).toEqual([false, false, false]);
    await Promise.all([store.noteTenants(types[0]), store.noteTenants(types[0])]);
    expect(await answers()).toEqual([true, false, false]);
    expect(await store.getAggregate({ ...types[0], id: '' })).toBeUndefined();
  });
});
