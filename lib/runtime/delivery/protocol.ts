// The delivery protocol, as pure functions. docs/guarantees.md gives the reasons for each step.
import { SECOND } from '../../model/duration.js';
import type { RetryPolicy } from '../../model/retry.js';
import type { Message } from '../ports.js';
import { type DeliveryRow, finishedTimes, isFinished, type UnfinishedRow } from '../records.js';

const ERROR_LENGTH = 2000;
const NO_OUTCOME = 'The attempt left no outcome: its process crashed or timed out, or the database failed.';

export interface Situation {
  readonly message: Message;
  readonly policy: RetryPolicy;
  readonly now: number;
  /** The event's time plus the subscription's `after`. */
  readonly notBefore: number;
  readonly visibilityMs: number;
  readonly retentionMs: number;
}

/** Every `row` is to be written on the condition that the row which was seen is unchanged. */
export type Decision =
  | { readonly kind: 'acknowledge'; readonly reason: string }
  /** Fail at once, without running, until SQS moves the message to the dead-letter queue. */
  | { readonly kind: 'return' }
  /** It came before its time. The row keeps it, and the sweep sends it when it is due. */
  | { readonly kind: 'wait'; readonly row: UnfinishedRow }
  | { readonly kind: 'give_up'; readonly row: DeliveryRow; readonly error: string }
  /** With a `row`, the attempt is counted before it runs, so that a crash is charged to it. */
  | { readonly kind: 'run'; readonly attempt: number; readonly row?: UnfinishedRow };

export function decide(row: DeliveryRow | undefined, situation: Situation): Decision {
  const { message, policy, now } = situation;
  if (isFinished(row)) return { kind: 'acknowledge', reason: `already ${row.status}` };
  if (row?.message !== undefined && row.message !== message.id && message.sentAt < row.due) {
    return { kind: 'acknowledge', reason: 'a spare copy' };
  }
  if (row?.status === 'dead' && row.message === message.id) return { kind: 'return' };

  // Any other message for a dead row is a redrive, and starts afresh.
  const spent = row === undefined || row.status === 'dead' ? 0 : row.attempts;
  if (now < situation.notBefore) {
    const waiting = { envelope: row?.envelope ?? message.body, attempts: spent, sends: 0, due: situation.notBefore };
    return { kind: 'wait', row: { status: 'pending', ...waiting, rev: (row?.rev ?? 0) + 1 } };
  }
  if (spent >= policy.maxAttempts) {
    const error = row?.error ?? NO_OUTCOME;
    return { kind: 'give_up', row: lastRow(row, situation, spent, error), error };
  }
  const attempt = spent + 1;
  if (message.receiveCount === 1) return { kind: 'run', attempt };
  const counted = nextRow(row, message, 'retrying', attempt, now + situation.visibilityMs, NO_OUTCOME);
  return { kind: 'run', attempt, row: counted };
}

export interface Failure {
  readonly attempt: number;
  readonly error: string;
  /** Retrying cannot cure it. */
  readonly final: boolean;
  readonly backoffSeconds: number;
}

export function rowAfterFailure(seen: UnfinishedRow | undefined, situation: Situation, failure: Failure): DeliveryRow {
  const { message, policy, now } = situation;
  const { attempt, final, backoffSeconds } = failure;
  const error = failure.error.slice(0, ERROR_LENGTH).toWellFormed();
  if (final || attempt >= policy.maxAttempts) return lastRow(seen, situation, attempt, error);
  return nextRow(seen, message, 'retrying', attempt, now + backoffSeconds * SECOND, error);
}

function lastRow(seen: UnfinishedRow | undefined, situation: Situation, attempts: number, error: string): DeliveryRow {
  const { message, policy, now, retentionMs } = situation;
  if (policy.onFailure === 'dead_letter') return nextRow(seen, message, 'dead', attempts, now, error);
  return { status: 'discarded', attempts, reason: error, caused: [], ...finishedTimes(now, retentionMs) };
}

function nextRow(
  seen: UnfinishedRow | undefined,
  message: Message,
  status: UnfinishedRow['status'],
  attempts: number,
  due: number,
  error: string,
): UnfinishedRow {
  const envelope = seen?.envelope ?? message.body;
  return { status, envelope, attempts, sends: 0, due, message: message.id, error, rev: (seen?.rev ?? 0) + 1 };
}
