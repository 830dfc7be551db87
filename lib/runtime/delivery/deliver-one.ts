import { messageOf } from '../../model/errors.js';
import { backoffSeconds } from '../../model/retry.js';
import { isVerdict } from '../../model/verdicts.js';
import { PROBE_EVENT } from '../own-events.js';
import { type DeliveryRow, subjectOf, type UnfinishedRow } from '../records.js';
import { isStorageFailure } from '../refusal.js';
import type { Loader } from '../unit-of-work.js';
import { withinLimit } from '../waiting.js';
import { type Consumer, type Delivery, log } from './delivery.js';
import { decide, rowAfterFailure, type Situation } from './protocol.js';
import { react } from './react.js';

/** Acknowledge the message, or report it as failed and have it back after that many seconds. */
export type Settlement = 'acknowledge' | { readonly retryIn: number };

export interface Turn {
  readonly row: DeliveryRow | undefined;
  readonly limitMs: number;
  readonly firstLoad?: Loader | undefined;
}

/** Carries out what the protocol decides for one message. Throws if the store fails. */
export async function deliverOne(consumer: Consumer, delivery: Delivery, turn: Turn): Promise<Settlement> {
  const { runtime, subscriber } = consumer;
  const { clock } = runtime;
  const decision = decide(turn.row, situationOf(consumer, delivery));
  if (decision.kind === 'acknowledge') {
    log(consumer, delivery, 'info', decision.reason);
    return 'acknowledge';
  }
  if (decision.kind === 'return') return { retryIn: 0 };

  let seen = turn.row as UnfinishedRow | undefined;
  const write = (row: DeliveryRow): Promise<boolean> =>
    runtime.store.putDelivery(delivery.ref, row, { is: 'unchanged', rev: seen?.rev });
  const backoff = (attempt: number): number => backoffSeconds(subscriber.retry, attempt, clock.random());
  if (decision.row && !(await write(decision.row))) return { retryIn: backoff(1) };
  if (decision.kind === 'wait') {
    log(consumer, delivery, 'info', `waits until ${new Date(decision.row.due).toISOString()}`);
    return 'acknowledge';
  }
  if (decision.kind === 'give_up') return gaveUp(consumer, delivery, decision.row, decision.error);
  seen = decision.row ?? seen;

  const { attempt } = decision;
  try {
    // Conflicts stop a little early, so that they are not mistaken for a handler that hangs. Work that is given up on
    // is past this deadline, so it sends no commit.
    const deadline = clock.now() + 0.9 * turn.limitMs;
    const outcome = await withinLimit(clock, turn.limitMs, (signal) =>
      react(consumer, delivery, { number: attempt, deadline, signal, firstLoad: turn.firstLoad }),
    );
    log(consumer, delivery, 'info', outcome);
    return 'acknowledge';
  } catch (error) {
    if (isStorageFailure(error)) throw error;
    runtime.telemetry.metric('FailedAttempts', subjectOf(delivery.ref), 1);
    const final = isVerdict(error) && error.verdict === 'reject';
    const text = final ? `${error.code}: ${error.message}` : messageOf(error);
    const retryIn = backoff(attempt);
    const failure = { attempt, error: text, final, backoffSeconds: retryIn };
    const row = rowAfterFailure(seen, situationOf(consumer, delivery), failure);
    if ((await write(row)) && row.status !== 'retrying') return gaveUp(consumer, delivery, row, text, error);
    const progress = `attempt ${attempt} of ${subscriber.retry.maxAttempts}`;
    log(consumer, delivery, 'warn', `${progress} failed, again in ${retryIn}s: ${text}`, error);
    return { retryIn };
  }
}

function gaveUp(consumer: Consumer, delivery: Delivery, row: DeliveryRow, text: string, error?: unknown): Settlement {
  log(consumer, delivery, 'error', `${row.status} after attempt ${row.attempts}: ${text}`, error);
  consumer.runtime.telemetry.metric(row.status === 'dead' ? 'Died' : 'Discarded', subjectOf(delivery.ref), 1);
  return row.status === 'dead' ? { retryIn: 0 } : 'acknowledge';
}

function situationOf({ runtime, subscriber, inbox }: Consumer, { message, meta }: Delivery): Situation {
  const { clock, retentionMs } = runtime;
  const notBefore =
    subscriber.afterMs > 0 && meta.type !== PROBE_EVENT ? Date.parse(meta.time) + subscriber.afterMs : 0;
  return {
    message,
    policy: subscriber.retry,
    now: clock.now(),
    notBefore,
    visibilityMs: inbox.visibilityMs,
    retentionMs,
  };
}
