// The stored records, without their DynamoDB keys. Refs use stored names (`storedAs`). Times are epoch milliseconds.
import { createHash } from 'node:crypto';
import { DAY } from '../../model/duration.js';

export type * from './index-records.js';
export type * from './limit-records.js';

export interface AggregateType {
  readonly module: string;
  readonly aggregate: string;
  /** Only `TenantScope` and operators set this. */
  readonly tenant?: string | undefined;
}

export interface AggregateRef extends AggregateType {
  readonly id: string;
}

export interface ListRef extends AggregateType {
  readonly by: string;
}

export interface StoredAggregate {
  readonly version: number;
  /** JSON. Undefined once it is deleted. */
  readonly state?: string | undefined;
  /** The `version` of the declaration that wrote it, if that is above 1. */
  readonly schemaVersion?: number | undefined;
  /** Its value of `listBy`. */
  readonly listedBy?: string | undefined;
  readonly timers?: TimerRecords | undefined;
  /** Its entries, by the names of their lists. */
  readonly entries?: Readonly<Record<string, EntryRecord>> | undefined;
  /** The hashes of the unique values that it has taken, by name. */
  readonly unique?: Readonly<Record<string, string>> | undefined;
  /** How many events it has emitted. */
  readonly sequence?: number | undefined;
  /** Its latest event of each type, in the form that `readPrevious` reads. */
  readonly latest?: string | undefined;
  /** Only a workflow's run expires. */
  readonly expiresAt?: number | undefined;
  /** Only a workflow's run can be of format 2, which earlier code refuses to read. */
  readonly format?: 2 | undefined;
  /** Attributes of the item that a later release wrote. A write carries them forward without reading them. */
  readonly unknownAttributes?: object | undefined;
}

/** The time that a timer was last set to, and the id of the only task that may fire it. */
export interface TimerRecord {
  readonly at: number;
  readonly task: string;
}

/** By the timers' stored names. */
export type TimerRecords = Readonly<Record<string, TimerRecord>>;

/** Which list an aggregate is in, and its encoded sort value. */
export type EntryRecord = readonly [by: string, sort: string];

export interface SortedListRef extends ListRef {
  readonly list: string;
}

/** Identifies the marker of one unique value. */
export interface MarkerRef extends AggregateType {
  readonly name: string;
  readonly hash: string;
}

export interface EventRef {
  readonly id: string;
  readonly type: string;
}

export interface OutboxEvent extends EventRef {
  /** CloudEvents JSON. */
  readonly envelope: string;
  readonly expiresAt: number;
}

export interface SubscriptionRef {
  readonly module: string;
  readonly subscription: string;
}

export interface DeliveryRef extends SubscriptionRef {
  readonly eventId: string;
}

/** The pages of one run of a workflow. */
export interface PagesRef extends SubscriptionRef {
  /** A random id, which the run's item holds. */
  readonly log: string;
}

export interface RunPage {
  readonly key: string;
  readonly text: string;
}

/** An open or dead row. It never expires and holds a copy of the event, so it outlives the outbox and the queue. */
export interface UnfinishedRow {
  readonly status: 'pending' | 'retrying' | 'dead';
  readonly envelope: string;
  readonly attempts: number;
  /** How many times the sweep has sent it since a subscriber last wrote the row. */
  readonly sends: number;
  /** For an open row, when its next attempt or outcome is expected. For a dead row, when it died. */
  readonly due: number;
  /** The id of the queue message that carries it. */
  readonly message?: string | undefined;
  /** The receive count of that message when its last attempt failed. */
  readonly receives?: number | undefined;
  /** The id of the message whose attempt was counted before it ran, and has left no outcome yet. */
  readonly running?: string | undefined;
  readonly error?: string | undefined;
  /** The token of the attempt that is running outside code. Its lease lasts until `due`. */
  readonly lease?: string | undefined;
  /** Whether a lease has expired, as after a crash. */
  readonly lapsed?: boolean | undefined;
  /** What a call's function has returned, as JSON, if that has yet to commit. */
  readonly answer?: string | undefined;
  /** No copy of the event runs before this time. */
  readonly notBefore?: number | undefined;
  /** For how long `retryLater` has put it off, in all. */
  readonly putOffMs?: number | undefined;
  /** Whether it waits for a slot that a rate limit gave it. */
  readonly hasSlot?: boolean | undefined;
  /** The line in which it waits for a limit, and its ticket there. */
  readonly line?: string | undefined;
  readonly ticket?: string | undefined;
  /** Its place under a concurrency limit, as the revision of this row to which that was given. */
  readonly place?: number | undefined;
  /** For a parked row, the id of the event that must be finished first. */
  readonly behind?: string | undefined;
  readonly rev: number;
}

export interface FinishedRow {
  readonly status: 'done' | 'skipped' | 'discarded';
  readonly attempts: number;
  readonly finishedAt: number;
  readonly expiresAt: number;
  readonly reason?: string | undefined;
  readonly caused: readonly EventRef[];
  /** For an event that a workflow took, the id of its run, which only the workflow's code can work out. */
  readonly run?: string | undefined;
}

export type DeliveryRow = UnfinishedRow | FinishedRow;

export function isFinished(row: DeliveryRow | undefined): row is FinishedRow {
  return row !== undefined && 'finishedAt' in row;
}

/** The id of the event that a row is parked behind, if it is parked. */
export function parkedBehind(row: DeliveryRow | undefined): string | undefined {
  return isFinished(row) ? undefined : row?.behind;
}

/**
 * A finished row must outlast every other copy of its event: the outbox's, and 14 days in a dead-letter queue.
 * @param eventExpiresAt the outbox item's own expiry, which is the later one if the retention has been lowered
 */
export function finishedTimes(
  now: number,
  retentionMs: number,
  eventExpiresAt = 0,
): Pick<FinishedRow, 'finishedAt' | 'expiresAt'> {
  return { finishedAt: now, expiresAt: Math.max(now + retentionMs, eventExpiresAt) + 20 * DAY };
}

/** Identifies a subscription in metrics. */
export function subjectOf(ref: SubscriptionRef): string {
  return `${ref.module}/${ref.subscription}`;
}

/** The waiters of one aggregate's events, in one ordered subscription. */
export interface WaitersRef extends SubscriptionRef {
  /** A hash of the aggregate's id. */
  readonly aggregate: string;
}

/** Leads from an event to the one that is parked behind it. */
export interface Waiter {
  readonly behind: string;
  readonly eventId: string;
  readonly expiresAt: number;
}

export interface RequestRef {
  readonly module: string;
  readonly operation: string;
  readonly caller: string;
  readonly key: string;
  /** Only `TenantScope` sets this. */
  readonly tenant?: string | undefined;
  /** A dispatch's key holds the id of its event, and any tenant that it names. */
  readonly isOfDelivery?: true;
}

/** Identifies a request within its module. It is part of a stored key, so it can never change. */
export function requestIdOf({ operation, caller, key, tenant }: RequestRef): string {
  return createHash('sha256')
    .update(JSON.stringify([operation, caller, key, ...(tenant === undefined ? [] : [tenant])]))
    .digest('hex');
}

export interface RequestRecord {
  /** A hash of the input. */
  readonly fingerprint: string;
  /** JSON. */
  readonly answer: string;
  readonly correlationId: string;
  /** The events that the request's commit emitted. */
  readonly events: readonly EventRef[];
  /** Infinity if it never expires. */
  readonly expiresAt: number;
  /** For a caller's key, JSON of what decides who may get the answer again. Format 1 did not store it. */
  readonly access?: string | undefined;
  /** For a plain handler's dispatch, a hash of its input. Format 1 did not store it. */
  readonly input?: string | undefined;
}

/**
 * One committed dispatch of a plain handler. It is a copy of the dispatch's request key, stored under the delivery, so
 * that one query finds all of that delivery's dispatches.
 */
export interface DispatchRecord extends RequestRecord {
  readonly requestId: string;
  readonly operation: string;
  /** For a dispatch with no key, the id of its aggregate. It is empty if the input does not determine the id. */
  readonly target?: string | undefined;
  /** For a dispatch with no key, 1. Earlier releases counted those with the same operation and target. */
  readonly place?: number | undefined;
}

/** One item of a transaction. Each kind has its condition. */
export type Write =
  /** The aggregate must be at the version that was read, or have no item if `expected` is undefined. */
  | {
      readonly kind: 'aggregate';
      readonly ref: AggregateRef;
      readonly expected: number | undefined;
      readonly next: StoredAggregate;
    }
  /** The same condition, for an aggregate that was read and not changed. */
  | { readonly kind: 'check'; readonly ref: AggregateRef; readonly expected: number | undefined }
  /** Adds an entry to a list, or removes it. The condition of its aggregate's write covers it. */
  | { readonly kind: 'entry'; readonly ref: SortedListRef; readonly key: string; readonly isListed: boolean }
  /** The marker must name the `expected` owner, or be absent if that is undefined. With no `owner`, it is removed. */
  | {
      readonly kind: 'marker';
      readonly ref: MarkerRef;
      readonly expected: string | undefined;
      readonly owner: string | undefined;
    }
  | ({ readonly kind: 'event' } & OutboxEvent)
  /** The condition of the write of its run's item covers it. */
  | { readonly kind: 'page'; readonly ref: PagesRef; readonly page: RunPage }
  /** The row must be unfinished. With `seen`, it must be at that revision or, with none, absent. */
  | {
      readonly kind: 'delivery';
      readonly ref: DeliveryRef;
      readonly row: DeliveryRow;
      readonly seen?: { readonly rev: number | undefined } | undefined;
    }
  /** The row must be unfinished, and nothing is written. */
  | { readonly kind: 'unfinished'; readonly ref: DeliveryRef }
  /** There must be no record, or one that expired before `now`. */
  | { readonly kind: 'request'; readonly ref: RequestRef; readonly record: RequestRecord; readonly now: number }
  | { readonly kind: 'dispatch'; readonly ref: DeliveryRef; readonly record: DispatchRecord };

export type WriteOf<Kind extends Write['kind']> = Extract<Write, { kind: Kind }>;

/** The write that makes a commit happen at most once. */
export type Claim = WriteOf<'delivery' | 'request'>;

export interface Transaction {
  readonly token: string;
  readonly writes: readonly Write[];
}

export function writesOf<Kind extends Write['kind']>({ writes }: Transaction, kind: Kind): WriteOf<Kind>[] {
  return writes.filter((write): write is WriteOf<Kind> => write.kind === kind);
}
