// Two tenants with the same ids and keys. Each has a timer, a parked event and a run in flight, and both are being indexed.
import { beforeEach, expect, it } from 'vitest';
import { openFixture } from './table.js';
import { TENANTS, tenantsAt } from './tenants-app.js';

let fixture: Awaited<ReturnType<typeof openFixture>>;
let kept: ReturnType<typeof tenantsAt>;
beforeEach(async () => {
  fixture = await openFixture('tenants');
  kept = tenantsAt(fixture.store, fixture.now + 180_000, { lists: { late: { by: () => 'late' } } });
});

const linesOf = async (tenant: string) => (await kept.read(kept.Account, 'x', { tenant })).state.lines;
const stored = (tenant: string) => [`${tenant} 1`, `${tenant} 2`, 'hello'];
/** The envelopes of the outbox whose type ends so. */
const bodiesOf = (type: string): string[] =>
  fixture.items
    .filter(({ pk }) => pk.S.startsWith('O#') && pk.S.split('#')[1].endsWith(type))
    .map(({ envelope }) => envelope.S);

it("tenants' stored items, lists, unique values, histories and request keys are their own", async () => {
  const { Account, Club } = kept;
  for (const tenant of TENANTS) {
    const own = { id: 'x', state: { lines: stored(tenant) } };
    expect(await kept.note(tenant, `${tenant} 1`)).toEqual({ id: 'x', version: 1 });
    expect(await kept.find(Account, { name: 'name' }, { tenant })).toMatchObject(own);
    for (const query of [{ by: 'g' }, { list: 'all', by: 'all' }])
      expect((await kept.list(Account, query, { tenant })).items).toMatchObject([own]);
    expect((await kept.history(Account, 'x', { tenant })).events).toMatchObject(Array(2).fill({ meta: { tenant } }));
  }
  const { events } = await kept.history(Club, 'club', { tenant: TENANTS[1] });
  expect(events.map(({ meta }) => meta.tenant)).toEqual([TENANTS[0], undefined]);
  expect(await fixture.store.hasTenants({ module: 'kept', aggregate: 'Account' })).toBe(true);
});

it("tenants' stored events, tasks, waiters and dispatches go on as theirs", async () => {
  for (const body of bodiesOf('Joined')) await kept.deliver('Greet', body);
  for (const body of bodiesOf('Noted').filter((one) => one.includes(' 1"'))) await kept.deliver('Copy', body);
  for (const [body, requeued] of kept.woken.splice(0)) await kept.deliver('Copy', body, requeued);
  for (const name of ['Due', 'Flow']) for (const body of bodiesOf(name)) await kept.deliver(name, body);
  for (const tenant of TENANTS) {
    expect(await linesOf(tenant)).toEqual([...stored(tenant), `copy ${tenant} 1`, `copy ${tenant} 2`, 'due']);
    expect((await kept.runOf(kept.Flow, 'x', { tenant })).result).toEqual(['go', tenant]);
  }
});

it("the indexer's stored task brings in the item of each tenant", async () => {
  const tasks = fixture.items.filter(({ pk }) => pk.S.startsWith('D#kept#') && pk.S.includes('indexer'));
  for (const { envelope } of tasks) await kept.deliver('kept.indexer', envelope.S);
  for (const tenant of TENANTS) {
    const list = { module: 'kept', aggregate: 'Account', tenant, list: 'late', by: 'late' };
    expect(
      (await fixture.store.listEntries(list, { from: '\0', to: '\uffff', descending: false, limit: 10 })).items,
    ).toHaveLength(1);
  }
});
