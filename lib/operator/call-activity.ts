// Says what a run's open calls are doing, which only their delivery rows tell.
import type { ToolEntry } from '../runtime/state/journal.js';
import { chunked } from '../runtime/support/batching.js';
import type { DeliveryRow, SubscriptionRef } from '../runtime/support/records.js';
import type { RunningApp } from './ports.js';
import { awaitedLimit, hasLiveLease } from './waits.js';

const READ_AT_ONCE = 1000;

/** It has no entry for a call that neither runs nor waits for a limit. */
export async function readActivities(
  { store, clock }: RunningApp,
  workflow: SubscriptionRef,
  open: readonly ToolEntry[],
): Promise<Map<ToolEntry, string>> {
  // A carried call runs under the lease of its carrier, which may carry several.
  const rowIdOf = ({ carrier, task }: ToolEntry): string | undefined => carrier?.id ?? task;
  const calls = open.filter(({ kind }) => kind === 'call');
  const byRowId = new Map<string | undefined, string | undefined>();
  for (const ids of chunked([...new Set(calls.flatMap((call) => rowIdOf(call) ?? []))], READ_AT_ONCE)) {
    const { rows } = await store.getDeliveries(ids.map((eventId) => ({ ...workflow, eventId })));
    for (const [index, id] of ids.entries()) byRowId.set(id, activityOf(rows[index], clock.now()));
  }
  const activities = new Map<ToolEntry, string>();
  for (const call of calls) {
    const activity = byRowId.get(rowIdOf(call));
    if (activity) activities.set(call, activity);
  }
  return activities;
}

function activityOf(row: DeliveryRow | undefined, now: number): string | undefined {
  // A carrier counts no attempt, and its calls are in their first.
  if (row && hasLiveLease(row, now)) return `attempt ${Math.max(1, row.attempts)} is running`;
  const limit = awaitedLimit(row, now);
  return limit && `waits for a ${limit} limit`;
}
