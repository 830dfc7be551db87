// The delivery protocol, as pure functions. docs/guarantees.md gives the reasons for each step.
import { MINUTE, SECOND } from '../../model/duration.js';
import type { RetryPolicy } from '../../model/retry.js';
import type { Message, Requeued } from '../ports.js';
import { type DeliveryRow, finishedTimes, isFinished, type UnfinishedRow } from '../support/records.js';

const ERROR_LENGTH = 2000;
export const NO_OUTCOME = 'The attempt left no outcome: its process crashed or timed out.';
/** Longer than a send with all of its retries takes, and shorter than a person takes to redrive a dead letter. */
const REQUEUE_SEND_MS = 30 * SECOND;

/** Two sweeps. A delivery that is due within this time is put in the queue, with a delay for the rest of its wait. */
export const LOOK_AHEAD_MS: number = 2 * MINUTE;

export interface ProtocolInput {
  readonly message: Message;
  readonly policy: RetryPolicy;
  readonly now: number;
  /** The time of a timer or a tick, or the event's time plus the subscription's `after`. */
  readonly notBefore: number | undefined;
  readonly visibilityMs: number;
  readonly retentionMs: number;
  /** When the event's outbox item expires. */
  readonly expiresAt?: number | undefined;
}

/** Every `row` is to be written on the condition that the row which was seen is unchanged. */
export type Decision =
  | { readonly kind: 'acknowledge'; readonly reason: string }
  /** Fail at once, without running, until SQS moves the message to the dead-letter queue. */
  | { readonly kind: 'return' }
  /** It came before its time, and the row keeps it. If the row says that it was sent, send it with a delay. */
  | { readonly kind: 'wait'; readonly row: UnfinishedRow }
  | { readonly kind: 'give_up'; readonly row: DeliveryRow; readonly error: string }
  /** A `row` is written before the attempt. It reopens a dead row, or counts the attempt in case it crashes. */
  | { readonly kind: 'run'; readonly attempt: number; readonly row?: UnfinishedRow };

export function decide(row: DeliveryRow | undefined, input: ProtocolInput): Decision {
  const { message, policy, now } = input;
  if (isFinished(row)) return { kind: 'acknowledge', reason: `already ${row.status}` };
  const { id, sentAt } = originalOf(message);
  if (row?.message !== undefined && row.message !== id && sentAt < row.due) {
    return { kind: 'acknowledge', reason: 'a spare copy' };
  }
  if (row?.status === 'dead' && row.message === id) return { kind: 'return' };

  const spent = attemptsSpent(row, message);
  const notBefore = notBeforeOf(row, input) ?? 0;
  if (now < notBefore) {
    const kept = row?.status === 'dead' ? undefined : row;
    return {
      kind: 'wait',
      row: { ...waitingRow(row, input, spent, notBefore), error: kept?.error, hasSlot: kept?.hasSlot },
    };
  }
  if (spent >= policy.maxAttempts) {
    const error = row?.error ?? NO_OUTCOME;
    return { kind: 'give_up', row: lastRow(row, input, spent, error), error };
  }
  const attempt = spent + 1;
  if (mayHaveCrashed(row, message)) {
    const counted = nextRow(row, input, 'retrying', attempt, now + input.visibilityMs, NO_OUTCOME);
    return { kind: 'run', attempt, row: { ...counted, running: message.id } };
  }
  // A discard takes only a dead row, so it cannot take one whose redrive is running.
  if (row?.status === 'dead') return { kind: 'run', attempt, row: claimedRow(row, input) };
  return { kind: 'run', attempt };
}

/** No copy runs before the later of the envelope's time and the row's. */
function notBeforeOf(row: UnfinishedRow | undefined, { notBefore }: ProtocolInput): number | undefined {
  return row?.notBefore === undefined ? notBefore : Math.max(row.notBefore, notBefore ?? 0);
}

/** It names no message, or the copy that is sent for it would be dropped as a spare. */
export function waitingRow(
  seen: UnfinishedRow | undefined,
  input: ProtocolInput,
  attempts: number,
  until: number,
): UnfinishedRow {
  const sends = until - input.now <= LOOK_AHEAD_MS ? 1 : 0;
  return {
    ...nextRow(seen, input, 'pending', attempts, until, undefined),
    message: undefined,
    notBefore: until,
    sends,
  };
}

/** It is due now and names no message, so the sweep sends it once its subscription is no longer paused. */
export function heldRow(seen: UnfinishedRow | undefined, input: ProtocolInput): UnfinishedRow {
  const row = nextRow(seen, input, 'pending', attemptsSpent(seen, input.message), input.now, seen?.error);
  return { ...row, message: undefined, hasSlot: seen?.hasSlot };
}

/** Parking again keeps the sweep's backoff. */
export function parkedRow(seen: UnfinishedRow | undefined, input: ProtocolInput, behind: string): UnfinishedRow {
  const row = heldRow(seen, input);
  const { sends, due } = seen?.behind === undefined ? row : seen;
  return { ...row, error: undefined, sends, due, behind };
}

/** Says that this message is running the delivery, so that other copies are spares. It counts no attempt. */
export function claimedRow(seen: UnfinishedRow | undefined, input: ProtocolInput): UnfinishedRow {
  return nextRow(
    seen,
    input,
    'retrying',
    attemptsSpent(seen, input.message),
    input.now + input.visibilityMs,
    seen?.error,
  );
}

/** The mark is in the envelope, which every later write of the row keeps, even one by code that does not know it. */
const BEGUN = '{"begun":true,';

/** The row with a mark that outside work has begun, or undefined if it has that mark. */
export function begunRow(seen: UnfinishedRow | undefined, input: ProtocolInput): UnfinishedRow | undefined {
  if (seen?.envelope.startsWith(BEGUN)) return undefined;
  const row = seen?.status === 'retrying' ? { ...seen, rev: seen.rev + 1 } : claimedRow(seen, input);
  return row.envelope.startsWith(BEGUN) ? row : { ...row, envelope: row.envelope.replace('{', BEGUN) };
}

/** Whether the delivery may have had an outside effect. */
export function hasHadAttempt(row: UnfinishedRow | undefined): boolean {
  return row !== undefined && (row.envelope.startsWith(BEGUN) || row.attempts > 0 || row.putOffMs !== undefined);
}

function attemptsSpent(row: UnfinishedRow | undefined, message: Message): number {
  // A message that gets this far with a dead row is a redrive, and starts afresh.
  if (row === undefined || row.status === 'dead') return 0;
  // After a crash the same message comes back. After a storage failure another does, and the attempt is given back
  // without a write that might fail too.
  return row.running === undefined || row.running === message.id ? row.attempts : row.attempts - 1;
}

/** Whether an earlier receive of the message ended without a known outcome. */
export function mayHaveCrashed(row: DeliveryRow | undefined, message: Message): boolean {
  if (message.receiveCount === 1) return requeuedOf(message)?.suspect ?? false;
  if (row === undefined || isFinished(row)) return true;
  return row.message !== originalOf(message).id || row.receives !== message.receiveCount - 1;
}

/** A redrive from the SQS console keeps a message's attributes, and is told from a requeue by its later time. */
export function requeuedOf({ requeued, sentAt }: Message): Requeued | undefined {
  return requeued && sentAt - requeued.at < REQUEUE_SEND_MS ? requeued : undefined;
}

/** A requeued message stands for the one that it replaces. */
export function originalOf(message: Message): Pick<Message, 'id' | 'sentAt'> {
  const { id, sentAt } = requeuedOf(message) ?? message;
  return { id, sentAt };
}

export interface Failure {
  readonly attempt: number;
  readonly error: string;
  /** Retrying cannot cure it. */
  readonly final: boolean;
  readonly backoffSeconds: number;
  /** How long `retryLater` asked to wait. */
  readonly afterMs?: number | undefined;
}

export function rowAfterFailure(seen: UnfinishedRow | undefined, input: ProtocolInput, failure: Failure): DeliveryRow {
  const { message, policy, now } = input;
  const { attempt, final, backoffSeconds, afterMs } = failure;
  const error = shortened(failure.error);
  if (afterMs !== undefined) {
    const putOffMs = (seen?.putOffMs ?? 0) + afterMs;
    if (putOffMs <= policy.giveUpAfterMs)
      return { ...waitingRow(seen, input, attempt - 1, now + afterMs), error, putOffMs };
    return lastRow(
      seen,
      input,
      attempt,
      shortened(`gave_up: It would be put off for longer than "giveUpAfter" allows. ${error}`),
    );
  }
  if (final || attempt >= policy.maxAttempts) return lastRow(seen, input, attempt, error);
  const row = nextRow(seen, input, 'retrying', attempt, now + backoffSeconds * SECOND, error);
  return { ...row, receives: message.receiveCount };
}

export function shortened(error: string): string {
  return error.slice(0, ERROR_LENGTH).toWellFormed();
}

function lastRow(seen: UnfinishedRow | undefined, input: ProtocolInput, attempts: number, error: string): DeliveryRow {
  const { policy, now, retentionMs, expiresAt } = input;
  if (policy.onFailure === 'dead_letter') return nextRow(seen, input, 'dead', attempts, now, error);
  return { status: 'discarded', attempts, reason: error, caused: [], ...finishedTimes(now, retentionMs, expiresAt) };
}

function nextRow(
  seen: UnfinishedRow | undefined,
  input: ProtocolInput,
  status: UnfinishedRow['status'],
  attempts: number,
  due: number,
  error: string | undefined,
): UnfinishedRow {
  const { message } = input;
  return {
    status,
    envelope: seen?.envelope ?? message.body,
    attempts,
    sends: 0,
    due,
    message: originalOf(message).id,
    error,
    notBefore: notBeforeOf(seen, input),
    // A dead row has none, so a redrive may be put off for the whole time again.
    putOffMs: status === 'dead' ? undefined : seen?.putOffMs,
    rev: (seen?.rev ?? 0) + 1,
  };
}
