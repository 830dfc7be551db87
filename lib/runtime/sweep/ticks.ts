// A schedule's first half: every tick gets a delivery row. From there on it is a delivery like any other.
import { createHash } from 'node:crypto';
import { ticker } from '../../model/cron.js';
import type { Timetable } from '../../model/subscription.js';
import { writeEnvelope } from '../envelope.js';
import { TICK_EVENT } from '../own-events.js';
import { type SubscriptionRef, subjectOf, type UnfinishedRow } from '../records.js';
import { hasTime, type Pass } from './plan.js';
import type { Cursor } from './ports.js';
import { positionAt, timeOf } from './positions.js';

/** A UUIDv7 that every sweep arrives at, which is why a tick has one row however often the trigger fires. */
export function tickId(ref: SubscriptionRef, time: number): string {
  const hex = createHash('sha256')
    .update(`${subjectOf(ref)}/${time}`)
    .digest('hex');
  return `${positionAt(time)}-7${hex.slice(0, 3)}-8${hex.slice(3, 6)}-${hex.slice(6, 18)}`;
}

/** Records the ticks since the cursor, those that were missed included. Returns the cursor as last written or read. */
export async function recordTicks(pass: Pass, timetable: Timetable, cursor: Cursor): Promise<Cursor> {
  const { store, clock, retentionMs } = pass.runtime;
  const { ref } = pass.swept;
  const now = clock.now();
  const next = ticker(timetable);
  // Rows for ticks older than the retention may have expired, and would be taken for missing.
  let time = next(Math.max(timeOf(cursor.position), now - retentionMs));
  for (; time <= now && hasTime(pass); time = next(time)) {
    const id = tickId(ref, time);
    const none = { subject: undefined, aggregateVersion: undefined, causationId: undefined };
    const meta = { id, type: TICK_EVENT, time: new Date(time).toISOString(), correlationId: id, hops: 0, ...none };
    const row: UnfinishedRow = {
      status: 'pending',
      envelope: writeEnvelope(meta, '{}'),
      attempts: 0,
      sends: 0,
      due: time,
      rev: 1,
    };
    await store.putDelivery({ ...ref, eventId: id }, row, { is: 'unchanged', rev: undefined });
  }
  const moved = { ...cursor, position: positionAt(Math.min(now, time - 1)) };
  return moved.position > cursor.position && (await store.putCursor(moved, cursor)) ? moved : cursor;
}
