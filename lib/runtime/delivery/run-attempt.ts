// Runs one attempt of a delivery that has passed the protocol's gates, and records how it ended.

import type { Subscriber } from '../../model/app.js';
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { isFrameworkError, reject } from '../../model/verdicts.js';
import { isLarge, withPayload } from '../events/payloads.js';
import type { Loader } from '../state/unit-of-work.js';
import { subjectOf, type UnfinishedRow } from '../support/records.js';
import { Halt } from '../support/refusal.js';
import { traced } from '../support/spans.js';
import type { Budget } from './delivery.js';
import { type Attempt, type Carriage, type Consumer, type Delivery, log } from './delivery.js';
import { deliverySpan } from './delivery-span.js';
import { Lease, LeaseRefused } from './lease.js';
import { releasedRow, waitingRow } from './next-row.js';
import { afterFailure, afterFinish, protocolInputOf, replaceRow, storageFailed, wait } from './outcomes.js';
import type { RateLimiter } from './rate-limit/rate-limiter.js';
import { react } from './reactions.js';
import type { Settlement } from './settlement.js';
import { StorageWatch } from './storage-watch.js';
import { TimeLimit } from './time-limit.js';

const RELEASE_TRIES = 3;

export interface AttemptOptions {
  readonly number: number;
  /** The delivery's row as it now is. */
  readonly row: UnfinishedRow | undefined;
  readonly suspect: boolean;
  readonly budget: Budget;
  /** Given if a rate limit must admit it first. */
  readonly limit: { readonly limiter: RateLimiter; readonly hasSlot: boolean } | undefined;
  readonly firstLoad: Loader | undefined;
  readonly carriage: Carriage | undefined;
}

export async function runAttempt(consumer: Consumer, delivery: Delivery, options: AttemptOptions): Promise<Settlement> {
  const { number, row, suspect, budget, limit, firstLoad, carriage } = options;
  const { runtime, subscriber } = consumer;
  const { clock } = runtime;
  const watch = new StorageWatch(clock);
  const watched = { ...consumer, runtime: { ...runtime, store: watch.around(runtime.store), onLostTry: watch.lost } };
  const timer = new TimeLimit(clock, budget.finishBy);
  const lease = new Lease(consumer, delivery, number, row, timer.controller);
  let [mustKeep, answer, hasTimeout] = [false, row?.answer, false];
  const attempt: Attempt = {
    number,
    suspect,
    row,
    firstLoad,
    carriage,
    stopRenewing: () => lease.end().then(() => lease.row),
    signal: timer.controller.signal,
    get deadline() {
      return timer.deadline;
    },
    setMustKeep(value) {
      mustKeep = value;
    },
    async takeLease(ownMs) {
      const timeoutMs = timeoutFor(subscriber, budget, ownMs);
      await lease.take(watched);
      timer.advice = ` Raise its "${subscriber.effects.startsOn && ownMs === undefined ? 'callTimeout' : 'timeout'}".`;
      if (timeoutMs === undefined || hasTimeout) return;
      hasTimeout = true;
      timer.restart(timeoutMs, 1);
      watch.begin(timeoutMs);
    },
    keepAnswer(value) {
      answer = value;
      if (hasTimeout) timer.restart(budget.limitMs);
    },
  };
  try {
    const whole = isLarge(delivery) ? await fetchData(consumer, delivery) : delivery;
    // The limit is on real starts, so a plain handler writes its lease while it waits for the time that it was given.
    const beforeStart =
      subscriber.effects.command || subscriber.effects.startsOn ? undefined : () => lease.take(watched);
    const slot = await limit?.limiter.admit(watched, whole, limit.hasSlot, beforeStart);
    if (slot !== undefined) {
      runtime.telemetry.metric('PutOff', subjectOf(delivery.ref), 1);
      await lease.end();
      const waiting = waitingRow(lease.row, protocolInputOf(consumer, delivery), number - 1, slot);
      return await wait(consumer, delivery, lease.row, { ...waiting, hasSlot: true }, suspect);
    }
    reportLateness(consumer, delivery, number, row);
    watch.begin(budget.limitMs);
    const work = (): Promise<string> => timer.run(budget.limitMs, () => react(watched, whole, attempt));
    const outcome = await traced(runtime.tracing, () => deliverySpan(consumer, delivery, row), work);
    log(consumer, delivery, 'info', outcome);
  } catch (error) {
    // An answer that only came too late to commit is no fault of the function's.
    const isLate = answer !== row?.answer && answer !== undefined && isFrameworkError(error, 'timed_out', 'busy');
    const storageFailure = isLate ? error : watch.causeOf(error);
    const state = await lease.end();
    if (state === 'lost') return leftToAnother(consumer, delivery, error);
    const seen = lease.row && { ...lease.row, answer };
    if (!storageFailure) return afterFailure(consumer, delivery, seen, number, error, mustKeep);
    const leased = state === 'held' ? seen : lease.uncertain;
    if (leased) await release(consumer, delivery, leased);
    return storageFailed(consumer, delivery, storageFailure, false);
  }
  await lease.end();
  return afterFinish(consumer, delivery);
}

/** @param ownMs a call's own timeout, which must fit its function */
function timeoutFor({ name, effects }: Subscriber, { limitMs }: Budget, ownMs: number | undefined): number | undefined {
  if (ownMs === undefined || ownMs <= (effects.timeoutMs ?? limitMs)) return ownMs ?? effects.timeoutMs;
  const problem = `A call of ${name} has a "timeout" of ${ownMs / SECOND}s, which is more than the workflow allows`;
  throw new Halt('invalid_definition', `${problem}. Raise the workflow's "callTimeout".`);
}

/** The message comes again, and finds out what has become of the delivery. */
function leftToAnother(consumer: Consumer, delivery: Delivery, error: unknown): Settlement {
  if (error instanceof LeaseRefused) log(consumer, delivery, 'info', 'another copy has taken it');
  else log(consumer, delivery, 'warn', `an attempt that had lost its lease failed: ${messageOf(error)}`, error);
  return { kind: 'requeue', after: 1, suspect: false };
}

/** If the table takes none of these writes, the lease expires, and its attempt stays counted. */
async function release(consumer: Consumer, delivery: Delivery, leased: UnfinishedRow): Promise<void> {
  for (let tries = 0; tries < RELEASE_TRIES; tries++) {
    const writing = replaceRow(consumer, delivery, leased, releasedRow(leased, protocolInputOf(consumer, delivery)));
    if ((await writing.catch(() => undefined)) !== undefined) return;
  }
}

function fetchData({ runtime, subscriber }: Consumer, delivery: Delivery): Promise<Delivery> {
  if (!subscriber.effects.startsOn) return withPayload(runtime.payloads, delivery);
  throw reject(
    'event_too_large',
    `The workflow ${subscriber.name} keeps its events in its runs, and so cannot take a large one.`,
  );
}

/** How long after its time a delivery that had to wait begins its first attempt. What a rate limit adds is included. */
export function reportLateness(
  consumer: Consumer,
  delivery: Delivery,
  attempt: number,
  row: UnfinishedRow | undefined,
): void {
  if (attempt > 1 || row?.putOffMs || row?.behind) return;
  const { now, notBefore } = protocolInputOf(consumer, delivery);
  const committedAt = Date.parse(delivery.meta.time);
  if (notBefore === undefined && row?.notBefore === undefined) return;
  const seconds = (now - Math.max(notBefore ?? 0, committedAt)) / SECOND;
  consumer.runtime.telemetry.metric('Lateness', subjectOf(delivery.ref), Math.max(0, seconds));
}
