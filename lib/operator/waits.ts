// Tells apart the open deliveries that are running, those that wait for their time, and those that should have run by now.
import { MINUTE } from '../model/duration.js';
import { kindOfLine, type LimitKind } from '../runtime/delivery/limits/line.js';
import { tellsTime, timeOf } from '../runtime/events/event-ids.js';
import { chunked } from '../runtime/support/batching.js';
import { type DeliveryRow, isFinished } from '../runtime/support/records.js';
import type { DueEntry } from '../runtime/sweep/ports.js';
import { type Blocker, findBlocked } from './blocked.js';
import { isoTime } from './names.js';
import type { OperatedSubscription, RunningApp } from './ports.js';

const OVERDUE_AFTER_MS = MINUTE;
/** The sweep moves the due time of a row that it sends again, so the earliest rows are read. The others go by the index. */
const MAX_READ = 20_000;
const BRIEF_READ = 200;
const READ_AT_ONCE = 1000;
const MAX_BLOCKERS = 10;
const BRIEF_PARKED = 500;

export interface OpenCounts {
  readonly open: number;
  /** Of the open ones, those whose outside code is running under a lease. */
  readonly running: number;
  /** Of the open ones, those whose time or next attempt lies ahead. */
  readonly waiting: number;
  /** Of the waiting ones, those that wait for a rate limit, and for a place under a concurrency limit. */
  readonly waitingForRate: number;
  readonly waitingForConcurrency: number;
  /** Of the open ones, those that could have run over a minute ago. */
  readonly overdue: number;
  /** Of the open ones, those that are parked behind an earlier event of their aggregate. */
  readonly blocked: number;
  /** The events that hold up the longest lines, at most ten. */
  readonly blockedBy: readonly Blocker[];
  /** Of the open ones, those that could run if the subscription were not paused. */
  readonly held: number;
  readonly pausedAt: string | null;
}

/** @param isBrief whether to keep to a fixed number of requests */
export async function countOpen(
  app: RunningApp,
  operated: OperatedSubscription,
  entries: readonly DueEntry[],
  isBrief: boolean,
): Promise<OpenCounts> {
  const { parked, blockers } = await findBlocked(app, operated, isBrief ? entries.slice(0, BRIEF_PARKED) : entries);
  const now = app.clock.now();
  const unparked = entries.filter(({ eventId }) => !parked.has(eventId));
  // Only its row tells what a waiter waits for, and the index has the rows of a line last.
  const hasLine = !isBrief && unparked.length > MAX_READ && (await app.store.listLines(operated.ref)).length > 0;
  const toRead = hasLine ? unparked : unparked.slice(0, isBrief ? BRIEF_READ : MAX_READ);
  const { times, limits, running, pausedAt } = await readReadyTimes(app, operated, toRead);
  const readyTimes = unparked.map(({ due }, index) => (index < times.length ? (times[index] ?? now) : due));
  const waiting = readyTimes.filter((ready) => ready > now).length;
  const isPaused = pausedAt !== undefined;
  return {
    open: entries.length,
    running,
    waiting,
    waitingForRate: limits.filter((kind) => kind === 'rate').length,
    waitingForConcurrency: limits.filter((kind) => kind === 'concurrency').length,
    overdue: isPaused ? 0 : readyTimes.filter((ready) => ready < now - OVERDUE_AFTER_MS).length,
    blocked: parked.size,
    blockedBy: blockers.slice(0, MAX_BLOCKERS),
    held: isPaused ? readyTimes.length - waiting - running : 0,
    pausedAt: isPaused ? isoTime(pausedAt) : null,
  };
}

async function readReadyTimes(
  { store, clock }: RunningApp,
  { ref, afterMs = 0 }: OperatedSubscription,
  entries: readonly DueEntry[],
): Promise<{ times: (number | undefined)[]; limits: LimitKind[]; running: number; pausedAt: number | undefined }> {
  const times: (number | undefined)[] = [];
  const limits: LimitKind[] = [];
  let running = 0;
  let pausedAt: number | undefined;
  // With no entries there is still the pause to read.
  for (const page of entries.length > 0 ? chunked(entries, READ_AT_ONCE) : [[]]) {
    const read = await store.getDeliveries(
      page.map(({ eventId }) => ({ ...ref, eventId })),
      [],
      ref,
    );
    const now = clock.now();
    times.push(...page.map((entry, index) => readyTime(entry, read.rows[index], afterMs, now)));
    limits.push(...read.rows.flatMap((row) => awaitedLimit(row, now) ?? []));
    running += read.rows.filter((row) => hasLiveLease(row, now)).length;
    pausedAt = read.pausedAt;
  }
  return { times, limits, running, pausedAt };
}

export function hasLiveLease(row: DeliveryRow | undefined, now: number): boolean {
  return row !== undefined && !isFinished(row) && row.lease !== undefined && row.due > now;
}

export function awaitedLimit(row: DeliveryRow | undefined, now: number): LimitKind | undefined {
  if (row === undefined || isFinished(row)) return undefined;
  if (row.line !== undefined) return kindOfLine(row.line);
  return row.hasSlot && (row.notBefore ?? 0) > now ? 'rate' : undefined;
}

/** From when a delivery could run. Undefined if it is running or has finished. */
function readyTime(
  { eventId }: DueEntry,
  row: DeliveryRow | undefined,
  afterMs: number,
  now: number,
): number | undefined {
  if (row === undefined || isFinished(row) || hasLiveLease(row, now)) return undefined;
  if (row.line !== undefined) return Infinity;
  if (row.sends === 0) return row.running ? undefined : row.due;
  return row.notBefore ?? (tellsTime(eventId) ? timeOf(eventId) + afterMs : row.due);
}
