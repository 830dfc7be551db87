// Runs in flight with their rows and messages: as format 1 stored them, and with pages, marks and dropped calls.
// `effects` in a fixture is what its runs had done outside by then. Outbox items, and finished rows that no run names, are left out.
import { beforeAll, describe, expect, it } from 'vitest';
import { pagePartition } from '../../lib/aws/keys.js';
import { redrive } from '../../lib/operator/repair.js';
import { readJournal } from '../../lib/runtime/state/journal.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { call } from '../../lib/testing/calls.js';
import { effects, Flow, Reply, runningOn } from './runs-app.js';
import { openFixture } from './table.js';

const REF = { module: 'kept', subscription: 'Flow' };

/** Sends the replies to the run "mailbox", redrives what is dead, and delivers until nothing is left. */
async function finish(name: string, replies: string[]) {
  const { store, table, now, held, effects: before } = await openFixture(name);
  const { runtime, operated, queue, deliver } = runningOn(store, now, held);
  effects.splice(0, Infinity, ...before);
  // The first look must find the dead items still dead.
  await deliver(undefined, 60_000);
  for (const text of replies) await call(runtime, Reply, { id: 'mailbox', text }, { correlationId: 'c' });
  await redrive(operated, { subscription: 'Flow', ids: 'all', perSecond: Infinity });
  await deliver();
  const shards = await Promise.all(
    [...'0123456789abcdef'].flatMap((shard) =>
      ['open', 'dead'].map((state) => store.listDue(REF, { shard, state, limit: 100 })),
    ),
  );
  const { rows } = await store.getDeliveries(shards.flatMap(({ items }) => items).map((one) => ({ ...REF, ...one })));
  const done = [...effects];
  return {
    store,
    table,
    unfinished: [...rows, ...queue.held.values()],
    runOf: (id: string) => runAccess(runtime).runOf(Flow, id),
    effectsOf: (prefix: string) => done.filter((one) => one.startsWith(prefix)).map((one) => one.slice(prefix.length)),
  };
}

const REPLIES = ['reply 1', 'reply 2', 'reply 3', 'reply 4', 'reply 5', 'last'];

describe('of format 1', () => {
  let after: Awaited<ReturnType<typeof finish>>;
  beforeAll(async () => {
    after = await finish('runs-format-1', ['go', 'last']);
  });

  it('a waiting run takes each event of its mailbox once, in order', async () => {
    expect((await after.runOf('mailbox')).result).toEqual({ texts: REPLIES, start: 0 });
    expect((await readJournal(after.store, REF, 'mailbox')).log.pages).toBeGreaterThan(0);
  });

  it.each([
    ['stuck', 'completed', ['charge', 'ship']],
    ['undoing', 'failed', ['charge', 'refund', 'release']],
    // Format 1 leaves no mark of an attempt, so the call may be under way, and is waited for.
    ['cancelled', 'cancelled', ['charge', 'refund', 'release']],
    ['retrying', 'cancelled', ['charge', 'refund', 'release']],
  ])('the run "%s" ends as %s, with the effects %j', async (id, status, expected) => {
    expect([(await after.runOf(id)).status, after.effectsOf(`${id}: `)]).toEqual([status, expected]);
  });

  it.each([
    ['each with a cursor', 'a', 82],
    ['each on its last page', 'b', 4],
  ])('an %s handles each item once, except the one that was discarded', async (id, prefix, count) => {
    const items = Array.from({ length: count }, (_, at) => String(at).padStart(2, '0')).filter((one) => one !== '02');
    expect(after.effectsOf(prefix).toSorted()).toEqual(items);
    // Format 1 did not keep the id of an item that it discarded.
    expect((await after.runOf(id)).result).toEqual({ done: count - 1, discarded: 1, discardedIds: [] });
  });

  it('no delivery is left', () => expect(after.unfinished).toEqual([]));
});

describe('of format 2', () => {
  let after: Awaited<ReturnType<typeof finish>>;
  beforeAll(async () => {
    after = await finish('runs-format-2', ['last']);
  });

  it('a run replays its start and its events from its pages', async () => {
    expect((await after.runOf('mailbox')).result).toEqual({ texts: REPLIES, start: 1100 });
  });

  it('an each goes on from its pages', async () => {
    expect((await after.runOf('each continuing')).result).toEqual({ done: 2, discarded: 1, discardedIds: ['c01'] });
    expect(after.effectsOf('c0')).toEqual(['0', '2']);
  });

  it.each([
    ['dropping', 'cancelled', ['charge', 'refund', 'release']],
    ['discarding', 'cancelled', ['release']],
    ['terminated', 'terminated', []],
    ['late', 'completed', ['slow']],
  ])('the run "%s" ends as %s, with the effects %j', async (id, status, expected) => {
    expect([(await after.runOf(id)).status, after.effectsOf(`${id}: `)]).toEqual([status, expected]);
  });

  it.each(['mailbox', 'mailbox ended', 'each continuing'])('the pages of "%s" get their expiry', async (id) => {
    const { log } = await readJournal(after.store, REF, id);
    const { items } = await after.table.query({
      KeyConditionExpression: 'pk = :pk',
      ExpressionAttributeValues: { ':pk': { S: pagePartition({ ...REF, log: log.id }) } },
    });
    expect(new Set(items.map(({ ttl }) => ttl !== undefined))).toEqual(new Set([true]));
  });

  it('only the delivery that names the late call is left', () => {
    expect(after.unfinished).toMatchObject([{ status: 'dead', error: expect.stringContaining('the call "never"') }]);
  });
});
