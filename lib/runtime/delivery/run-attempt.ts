// Runs one attempt of a delivery that has passed the protocol's gates, and records how it ended.
import { SECOND } from '../../model/duration.js';
import { reject } from '../../model/verdicts.js';
import { isLarge, withPayload } from '../events/payloads.js';
import type { Loader } from '../state/unit-of-work.js';
import { withinLimit } from '../support/concurrency.js';
import { subjectOf, type UnfinishedRow } from '../support/records.js';
import { Refusal } from '../support/refusal.js';
import { traced } from '../support/spans.js';
import { type Consumer, type Delivery, log } from './delivery.js';
import { deliverySpan } from './delivery-span.js';
import { begunRow, waitingRow } from './next-row.js';
import { afterFailure, afterFinish, protocolInputOf, replaceRow, storageFailed, wait } from './outcomes.js';
import type { RateLimiter } from './rate-limit/rate-limiter.js';
import { react } from './reactions.js';
import type { Settlement } from './settle.js';
import { StorageWatch } from './storage-watch.js';

export interface AttemptOptions {
  readonly number: number;
  /** The delivery's row as it now is. */
  readonly row: UnfinishedRow | undefined;
  readonly suspect: boolean;
  readonly limitMs: number;
  /** Given if a rate limit must admit it first. */
  readonly limit: { readonly limiter: RateLimiter; readonly hasSlot: boolean } | undefined;
  readonly firstLoad: Loader | undefined;
}

export async function runAttempt(
  consumer: Consumer,
  delivery: Delivery,
  { number, row: found, suspect, limitMs, limit, firstLoad }: AttemptOptions,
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
    const whole = isLarge(delivery) ? await fetchData(consumer, delivery) : delivery;
    const slot = await limit?.limiter.admit(watched, whole, limit.hasSlot);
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
