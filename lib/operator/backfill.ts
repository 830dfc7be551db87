import { EventspineError } from '../model/errors.js';
import { positionAt, SHARDS } from '../runtime/sweep/positions.js';
import { withoutRow } from '../runtime/sweep/record.js';
import { cursorFor } from '../runtime/sweep/sweep.js';
import { inParallel } from '../runtime/waiting.js';
import { findSubscription, isoTime } from './names.js';
import type { Operated, Progress, Site } from './ports.js';

const PAGE = 1000;
const TRIES = 20;

export interface BackfillPlan {
  readonly subscription: string;
  readonly since: string;
  /** Whether `since` is later than was asked, because the outbox keeps no more. */
  readonly limitedByRetention: boolean;
  readonly events: number;
  /** Those of them that have no delivery row, which alone will be delivered. */
  readonly toDeliver: number;
}

export async function planBackfill(site: Site, name: string, ms: number, progress?: Progress): Promise<BackfillPlan> {
  const { store, clock, retentionMs } = site;
  const operated = findSubscription(site, name);
  const since = clock.now() - Math.min(ms, retentionMs);
  const to = positionAt(clock.now() + 1);
  let events = 0;
  let toDeliver = 0;
  const partitions = operated.events.flatMap((eventName) => SHARDS.map((shard) => ({ eventName, shard })));
  await inParallel(partitions, 8, async ({ eventName, shard }) => {
    for (let from: string | undefined = positionAt(since); from !== undefined; ) {
      const range = { shard, from, to, limit: PAGE };
      const { items, more } = await store.listEventIds(eventName, range);
      const missing = await withoutRow(store, operated.ref, range, items);
      events += items.length;
      toDeliver += missing.length;
      progress?.(events);
      // A range includes its start, and this sorts just after the last id.
      from = more ? `${items.at(-1)}-` : undefined;
    }
  });
  return {
    subscription: operated.name,
    since: isoTime(since),
    limitedByRetention: ms > retentionMs,
    events,
    toDeliver,
  };
}

/** Moves the cursors back. The sweep does the rest, and passes over every event that has a row. */
export async function backfill(site: Site, { subscription, since }: BackfillPlan): Promise<void> {
  const operated = findSubscription(site, subscription);
  for (const eventName of operated.events) await moveBack(site, operated, eventName, positionAt(Date.parse(since)));
}

async function moveBack(site: Site, operated: Operated, eventName: string, position: string): Promise<void> {
  const { ref, name } = operated;
  for (let tries = 0; tries < TRIES; tries++) {
    const own = (await site.store.listCursors(ref.module)).filter(
      ({ subscription }) => subscription === ref.subscription,
    );
    const cursor = await cursorFor(site, operated, eventName, own);
    if (!cursor) continue;
    // The late position goes back too: a commit from before the subscription began may still be about to land.
    const [first, late] = [cursor.position, cursor.late].map((at) => (at < position ? at : position)) as [
      string,
      string,
    ];
    if (await site.store.putCursor({ ...cursor, position: first, late }, cursor)) return;
  }
  throw new EventspineError('busy', `A sweep keeps moving the cursor of ${name}. Run the backfill again.`);
}
