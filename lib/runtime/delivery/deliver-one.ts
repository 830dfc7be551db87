import { SECOND } from '../../model/duration.js';
import { reject } from '../../model/verdicts.js';
import { PROBE_EVENT } from '../events/own-events.js';
import { isLarge, withPayload } from '../events/payloads.js';
import type { Loader } from '../state/unit-of-work.js';
import { withinLimit } from '../support/concurrency.js';
import { type DeliveryRow, isFinished, subjectOf, type UnfinishedRow } from '../support/records.js';
import { Refusal } from '../support/refusal.js';
import { traced } from '../support/spans.js';
import { type Consumer, type Delivery, log } from './delivery.js';
import { deliverySpan } from './delivery-span.js';
import { awaitTurn, isNext, type KnownRows } from './order/gate.js';
import { afterFailure, afterFinish, giveUp, protocolInputOf, replaceRow, storageFailed, wait } from './outcomes.js';
import { hold } from './pause.js';
import { begunRow, claimedRow, decide, mayHaveCrashed, NO_OUTCOME, waitingRow } from './protocol.js';
import type { RateLimiter } from './rate-limit/rate-limiter.js';
import { react } from './reactions.js';
import { ACKNOWLEDGE, type Settlement } from './settle.js';
import { StorageWatch } from './storage-watch.js';

export interface DeliveryOptions {
  readonly row: DeliveryRow | undefined;
  /** No attempt begins after this time. */
  readonly startBy: number;
  readonly limitMs: number;
  readonly limiter: RateLimiter;
  readonly firstLoad?: Loader | undefined;
  readonly known: KnownRows;
  readonly isPaused: boolean;
}

/** Carries out what the protocol decides for one message. Throws if the store fails outside an attempt. */
export async function deliverOne(
  consumer: Consumer,
  delivery: Delivery,
  options: DeliveryOptions,
): Promise<Settlement> {
  const { clock } = consumer.runtime;
  const input = protocolInputOf(consumer, delivery);
  const decision = decide(options.row, input);
  if (decision.kind === 'acknowledge') {
    log(consumer, delivery, 'info', decision.reason);
    return isFinished(options.row) ? afterFinish(consumer, delivery) : ACKNOWLEDGE;
  }
  if (decision.kind === 'return') return { kind: 'retry', seconds: 0 };

  const seen = options.row as UnfinishedRow | undefined;
  const suspect = mayHaveCrashed(seen, delivery.message);
  if (decision.kind === 'wait') return wait(consumer, delivery, seen, decision.row, suspect);
  if (decision.kind === 'give_up') {
    const error = { code: decision.error === NO_OUTCOME ? 'no_outcome' : 'failed', message: decision.error };
    return giveUp(consumer, delivery, seen, decision.row, error);
  }

  if (!isNext(consumer.subscriber, delivery, options.known)) {
    const turn = await awaitTurn(consumer, delivery, seen, options.known, suspect);
    if (turn.kind !== 'run') return turn;
    // The aggregate was read before the predecessor was known to be finished.
    return deliverOne(
      consumer,
      { ...delivery, previous: undefined },
      { ...options, row: turn.row, firstLoad: undefined },
    );
  }
  if (options.isPaused && delivery.meta.type !== PROBE_EVENT) return hold(consumer, delivery, seen, suspect);
  // Two wake-ups may come for one event. A command's commit settles that, but a plain handler would run twice.
  const isClaimed = seen?.behind !== undefined && consumer.subscriber.reaction.kind === 'handler';
  const row = decision.row ?? (isClaimed ? claimedRow(seen, input) : undefined);
  // An attempt that cannot have its full time is not begun, or it would be blamed for the time that others took.
  const isTooLate = (): boolean => clock.now() > options.startBy;
  if (row && !isTooLate() && !(await replaceRow(consumer, delivery, seen, row))) {
    // Someone else wrote the row, or this write landed and its reply was lost. Either way no attempt ran.
    return { kind: 'requeue', after: 'storage failure', suspect };
  }
  if (isTooLate()) return { kind: 'requeue', after: 0, suspect };
  return runAttempt(consumer, delivery, { number: decision.attempt, row: row ?? seen, suspect }, options);
}

async function runAttempt(
  consumer: Consumer,
  delivery: Delivery,
  { number, row: found, suspect }: { number: number; row: UnfinishedRow | undefined; suspect: boolean },
  { row: before, limitMs, limiter, firstLoad }: DeliveryOptions,
): Promise<Settlement> {
  const { runtime } = consumer;
  const { clock } = runtime;
  const watch = new StorageWatch(clock, limitMs);
  const watched = { ...consumer, runtime: { ...runtime, store: watch.around(runtime.store), onLostTry: watch.lost } };
  let row = found;
  const markBegun = async (signal: AbortSignal): Promise<void> => {
    signal.throwIfAborted();
    const marked = begunRow(row, protocolInputOf(consumer, delivery));
    if (!marked) return;
    if (!(await replaceRow(watched, delivery, row, marked)))
      throw new Refusal('busy', 'The attempt did not begin, because its row has been written meanwhile.');
    row = marked;
    signal.throwIfAborted();
  };
  let mustKeep = false;
  const setMustKeep = (value: boolean): void => {
    mustKeep = value;
  };
  try {
    const hasSlot = !isFinished(before) && before?.hasSlot === true;
    const whole = isLarge(delivery) ? await fetchData(consumer, delivery) : delivery;
    const slot = await limiter.admit(watched, whole, hasSlot);
    if (slot !== undefined) {
      runtime.telemetry.metric('PutOff', subjectOf(delivery.ref), 1);
      const waiting = waitingRow(row, protocolInputOf(consumer, delivery), number - 1, slot);
      return await wait(consumer, delivery, row, { ...waiting, hasSlot: true }, suspect);
    }
    reportLateness(consumer, delivery, number, row);
    // Conflicts stop a little early, so that they are not mistaken for a handler that hangs. Work that is given up on
    // is past this deadline, so it sends no commit.
    const deadline = clock.now() + 0.9 * limitMs;
    watch.begin();
    const attempt = (): Promise<string> =>
      withinLimit(clock, limitMs, (signal) =>
        react(watched, whole, {
          number,
          suspect,
          deadline,
          signal,
          firstLoad,
          setMustKeep,
          row,
          markBegun: () => markBegun(signal),
        }),
      );
    const outcome = await traced(runtime.tracing, () => deliverySpan(consumer, delivery, row), attempt);
    log(consumer, delivery, 'info', outcome);
  } catch (error) {
    const storageFailure = watch.causeOf(error);
    if (storageFailure) return storageFailed(consumer, delivery, storageFailure, false);
    return afterFailure(consumer, delivery, row, number, error, mustKeep);
  }
  return afterFinish(consumer, delivery);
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
