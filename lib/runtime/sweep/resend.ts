// The sweep's second half: open rows that no message has come for are sent to the queue.
import { logFieldsIn } from '../envelope.js';
import { chunked } from '../packing.js';
import { type DeliveryRow, isFinished, subjectOf, type UnfinishedRow } from '../records.js';
import { inParallel } from '../waiting.js';
import { dueInOrder } from './due.js';
import { hasTime, isTimed, type Pass } from './plan.js';
import type { DueEntry } from './ports.js';

/** With this many messages waiting, the overdue ones are most likely among them, and more would only add to the delay. */
const LARGE_BACKLOG = 1000;
/** Six hours, at the usual grace. */
const MOST_GRACES = 72;
const SEND_BATCH = 10;
const BATCHES_AT_ONCE = 4;

/** The latest `due` that may be overdue. */
export function overdueUntil({ runtime, swept }: Pass): number {
  return runtime.clock.now() - (isTimed(swept) ? 0 : runtime.graceMs);
}

export async function resend(pass: Pass, shards: readonly string[]): Promise<void> {
  const { runtime, swept } = pass;
  for await (const page of dueInOrder(runtime.store, swept.ref, { state: 'open', until: overdueUntil(pass) }, shards)) {
    if (!hasTime(pass)) return;
    const { visible } = await swept.queue.describe();
    if (visible >= LARGE_BACKLOG) {
      return runtime.telemetry.log('warn', `holding back: ${visible} messages wait`, { subscription: swept.name });
    }
    await inParallel(chunked(page, SEND_BATCH), BATCHES_AT_ONCE, (entries) => resendBatch(pass, entries));
  }
}

function isOverdue(pass: Pass, row: DeliveryRow | undefined): row is UnfinishedRow {
  if (row === undefined || isFinished(row) || row.status === 'dead') return false;
  const { clock, graceMs } = pass.runtime;
  return row.due <= (row.status === 'pending' && row.sends === 0 ? overdueUntil(pass) : clock.now() - graceMs);
}

async function resendBatch(pass: Pass, entries: readonly DueEntry[]): Promise<void> {
  if (!hasTime(pass)) return;
  const { runtime, swept } = pass;
  const { store, clock, telemetry, graceMs } = runtime;
  const refs = entries.map(({ eventId }) => ({ ...swept.ref, eventId }));
  const { rows } = await store.getDeliveries(refs);

  // The write comes first, so of two sweeps only one sends. If the send is then lost, the row falls overdue again.
  const claimed: UnfinishedRow[] = [];
  for (const [index, ref] of refs.entries()) {
    const row = rows[index];
    if (!isOverdue(pass, row)) continue;
    const due = clock.now() + graceMs * Math.min(2 ** row.sends, MOST_GRACES);
    const next = { ...row, message: undefined, sends: row.sends + 1, due, rev: row.rev + 1 };
    if (await store.putDelivery(ref, next, { is: 'unchanged', rev: row.rev })) claimed.push(row);
  }
  if (claimed.length === 0) return;

  const taken = await swept.queue.send(claimed.map(({ envelope }) => envelope));
  for (const [index, row] of claimed.entries()) {
    const fields = { ...logFieldsIn(row.envelope), subscription: swept.name };
    if (taken[index]) telemetry.log('info', `sent to ${swept.name}`, fields);
    else telemetry.log('error', `the queue of ${swept.name} refused it`, fields);
    // A pending row's first send belongs to the recovery that was counted when it was recorded.
    if (row.status === 'retrying' || row.sends > 0) telemetry.metric('Recovered', subjectOf(swept.ref), 1);
  }
}
