import { retryLater } from 'eventspine';
import { expect, it } from 'vitest';
import { discard } from '../../../lib/operator/repair.js';
import { showRun } from '../../../lib/operator/runs.js';
import { call as dispatch } from '../../../lib/testing/calls.js';
import { throttled } from '../../support/virtual.js';
import { Add, Drop, Item, inKit, Log, Note, onVirtual } from './flows.js';

const QUERY = { list: 'byGroup', by: 'g' };
const over =
  (fn) =>
  async ({ each, note, undo }) => {
    undo(() => note('undone'));
    const counts = await each('all', Item, QUERY, fn);
    await note('end');
    return counts;
  };
const noteItem = ({ item, dispatch }) => dispatch(Note, { line: 'x', log: item.id }, { key: 'note' });

async function withItems(count: number, fn) {
  const flow = onVirtual(over(fn));
  for (let at = 0; at < count; at++)
    await flow.run(dispatch(flow.runtime, Add, { id: `i${at}`, group: 'g' }, { correlationId: 'c' }));
  return flow;
}

it('ends at once for an empty list', async () => {
  const flow = inKit(over(noteItem));
  await flow.start();
  expect((await flow.run()).result).toEqual({ done: 0, discarded: 0 });
});

it('handles each item once while the items leave the list', async () => {
  const flow = inKit(
    over(async (tools) => noteItem(tools).then(() => tools.dispatch(Drop, { id: tools.item.id }, { key: 'drop' }))),
  );
  await flow.add(300);
  await flow.start();
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], { done: 300, discarded: 0 }]);
  const logs = await flow.app.all(Log);
  expect([logs.length, logs.every(({ version }) => version === 1)]).toEqual([301, true]);
});

it('lets no item write the journal, and keeps only a window of them open', async () => {
  const flow = await withItems(500, () => {});
  let [writes, mostOpen] = [0, 0];
  flow.faults.commit = (forward, transaction) => {
    writes += Number(transaction.writes.some(({ ref }) => ref?.aggregate === 'run.Flow'));
    mostOpen = Math.max(mostOpen, flow.journal().tools[0]?.paging?.open.length ?? 0);
    return forward();
  };
  await flow.start();
  await flow.drain();
  expect([flow.journal().ending.result.done, writes < 20, mostOpen <= 240]).toEqual([500, true, true]);
});

it('counts an item once when its process dies after the work, and ends once', async () => {
  let runs = 0;
  const flow = await withItems(3, (tools) => noteItem(tools).then(() => runs++ === 1 && flow.crash()));
  await flow.start();
  await flow.drain();
  await flow.sweepAt(20 * 60_000);
  await flow.drain();
  expect([runs > 3, flow.journal().ending.result.done, flow.lines()]).toEqual([true, 3, ['end']]);
  expect(['i0', 'i1', 'i2'].map((id) => flow.state(Log, id).lines)).toEqual([['x'], ['x'], ['x']]);
});

it('lets dead items hold up the end and no other item, looks less and less often, and goes on after a redrive', async () => {
  let isFixed = false;
  const flow = inKit(
    over((tools) => (isFixed || tools.item.id >= 'i0250' ? noteItem(tools) : Promise.reject(new Error('down')))),
  );
  await flow.add(300);
  await flow.start();
  expect([(await flow.dead()).length, (await flow.app.all(Log)).length]).toEqual([250, 50]);
  const before = flow.app.deliveries('Flow').length;
  await flow.app.advance('1h');
  expect(flow.app.deliveries('Flow').length - before).toBe(6);
  isFixed = true;
  await flow.redrive();
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], { done: 300, discarded: 0 }]);
});

it('names the item that failed, and goes on after a discard', async () => {
  const flow = await withItems(3, ({ item }) => item.id === 'i1' && Promise.reject(new Error('down')));
  await flow.start();
  for (let second = 0; second < 100; second++) await flow.run(flow.sleep(1000)).then(flow.round);
  const { stuck, dead } = await flow.run(showRun(flow.runningApp(), 'Flow', 'r'));
  expect([stuck, dead]).toMatchObject([true, [{ tool: 'all', item: 'i1' }]]);
  await flow.run(discard(flow.runningApp(), { subscription: 'Flow', ids: [dead[0].eventId] }));
  await flow.drain();
  expect(flow.journal().ending.result).toEqual({ done: 2, discarded: 1 });
});

it('goes on from the stored cursor when paging is throttled, and gives each item one key of its own', async () => {
  const keys = [];
  const flow = await withItems(200, ({ item, idempotencyKey }) => void keys.push([item.id, idempotencyKey]));
  let pages = 0;
  flow.faults.listEntries = (forward) => ([2, 3].includes(++pages) ? throttled() : forward());
  await flow.start();
  await flow.drain();
  expect([pages, keys.length, new Set(keys.map(([, key]) => key)).size]).toEqual([5, 200, 200]);
});

it('gives an item that comes twice the same keys, and reads it anew for each attempt', async () => {
  const [keys, groups] = [new Set(), []];
  const flow = inKit(
    over(async (tools) => {
      if (tools.item.id !== 'i0000') return;
      keys.add(tools.idempotencyKey);
      groups.push(tools.item.state.group);
      await noteItem(tools);
      if (groups.length > 1) return;
      await flow.app.seed(Item, 'i0000', { group: 'left' });
      throw new Error('once');
    }),
  );
  await flow.add(1);
  await flow.start();
  expect([await flow.dead(), keys.size, groups]).toEqual([[], 1, ['g', 'left']]);

  const moving = [];
  const twice = await withItems(81, async (tools) => {
    if (tools.item.id === 'i0') await noteItem(tools).then(() => moving.push(tools.idempotencyKey));
  });
  // Paging begins again, as it does when the list has a new version.
  let isChanged = false;
  twice.faults.commit = (forward, { writes }) => {
    const paged = writes.find(({ next }) => next?.state?.includes('"listVersion":1'));
    if (paged && !isChanged) paged.next.state = paged.next.state.replace('"listVersion":1', '"listVersion":0');
    isChanged ||= paged !== undefined;
    return forward();
  };
  await twice.start();
  await twice.drain();
  expect([moving.length, new Set(moving).size, twice.state(Log, 'i0').lines]).toEqual([2, 1, ['x']]);
});

it('stops paging when it is cancelled, and undoes only once the open items have ended', async () => {
  const seen = new Set();
  const flow = inKit(
    over(({ item }) => {
      if (seen.has(item.id)) return;
      seen.add(item.id);
      throw retryLater('slow', { after: '1m' });
    }),
  );
  await flow.add(400);
  await flow.start();
  expect([(await flow.cancel()).status, await flow.lines()]).toEqual(['undoing', []]);
  expect([await flow.dead(), seen.size, await flow.lines()]).toEqual([[], 240, ['undone']]);
});

it("gives the keys of an item's dispatches an expiry once the item is done", async () => {
  const flow = await withItems(2, noteItem);
  await flow.start();
  await flow.drain();
  const expiries = [...flow.store.requests.values()].map(({ expiresAt }) => Number.isFinite(expiresAt));
  expect(expiries).toEqual([true, true]);
});
