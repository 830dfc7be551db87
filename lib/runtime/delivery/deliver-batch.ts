import { messageOf } from '../../model/errors.js';
import { backoffSeconds } from '../../model/retry.js';
import { refKey } from '../aggregates.js';
import { readEnvelope } from '../envelope.js';
import type { Message } from '../ports.js';
import { type AggregateRef, type DeliveryRow, subjectOf } from '../records.js';
import type { Loader } from '../unit-of-work.js';
import { deliverOne, type Settlement } from './deliver-one.js';
import { type Consumer, type Delivery, log, subscriptionRef } from './delivery.js';
import { targetOfDelivery } from './react.js';

/** The share of an invocation that one record may take. Two that hang still leave time to record both. */
const RECORD_SHARE = 0.4;
/** The share kept back for writing a failure and setting its visibility. */
const SETTLING_SHARE = 0.1;
/** How long a batch waits to learn its targets. Only a schema that awaits something slow comes near it. */
const TARGET_WAIT_MS = 250;

interface Job {
  readonly delivery: Delivery;
  readonly row: DeliveryRow | undefined;
  readonly target: AggregateRef | undefined;
  readonly firstLoad: Loader | undefined;
}

/** Handles each message on its own, and returns the ids of those that must come again. */
export async function deliverBatch(
  consumer: Consumer,
  messages: readonly Message[],
  deadline: number,
): Promise<string[]> {
  const { runtime, subscriber, inbox } = consumer;
  const { clock, telemetry } = runtime;
  const available = deadline - clock.now();
  const limitMs = available * RECORD_SHARE;
  const acknowledged = new Set<Message>();

  const settle = async (message: Message, settlement: Settlement): Promise<void> => {
    if (settlement === 'acknowledge') return void acknowledged.add(message);
    await inbox.release(message, settlement.retryIn).catch((error: unknown) => {
      telemetry.log('warn', 'the wait could not be set', {
        subscription: subscriber.name,
        messageId: message.id,
        error,
      });
    });
  };
  const storageFailed = (delivery: Delivery, error: unknown): Settlement => {
    log(consumer, delivery, 'warn', `not settled: ${messageOf(error)}`, error);
    return { retryIn: backoffSeconds(subscriber.retry, delivery.message.receiveCount, clock.random()) };
  };
  const begun = new Set<string>();
  const take = async ({ delivery, row, firstLoad }: Job, isFirstInLane: boolean): Promise<Settlement> => {
    // An attempt that cannot have its full time is not begun, or the one before it would be to blame for its failure.
    if (deadline - clock.now() < limitMs + available * SETTLING_SHARE) return { retryIn: 0 };
    const isSecondCopy = begun.has(delivery.meta.id);
    begun.add(delivery.meta.id);
    return deliverOne(consumer, delivery, {
      row: isSecondCopy ? (await runtime.store.getDeliveries([delivery.ref])).rows[0] : row,
      limitMs,
      firstLoad: isFirstInLane ? firstLoad : undefined,
    });
  };
  const inTurn = async (jobs: readonly Job[]): Promise<void> => {
    for (const [index, job] of jobs.entries()) {
      const settlement = await take(job, index === 0).catch((error: unknown) => storageFailed(job.delivery, error));
      await settle(job.delivery.message, settlement);
    }
  };

  const deliveries: Delivery[] = [];
  for (const message of messages) {
    const delivery = parse(consumer, message);
    if (delivery) deliveries.push(delivery);
    else await settle(message, { retryIn: 0 });
  }
  const jobs = await prepare(consumer, deliveries).catch(async (error: unknown) => {
    await Promise.all(deliveries.map((delivery) => settle(delivery.message, storageFailed(delivery, error))));
    return [];
  });

  await Promise.all(lanesOf(jobs.filter(({ delivery }) => isFirstReceive(delivery))).map(inTurn));
  // Repeats run alone, so that a crash is charged to its cause. Those with the fewest attempts are the least suspect.
  const repeats = jobs.filter(({ delivery }) => !isFirstReceive(delivery));
  await inTurn(repeats.sort((a, b) => (a.row?.attempts ?? 0) - (b.row?.attempts ?? 0)));
  return messages.filter((message) => !acknowledged.has(message)).map(({ id }) => id);
}

function isFirstReceive({ message }: Delivery): boolean {
  return message.receiveCount === 1;
}

function parse({ runtime, subscriber }: Consumer, message: Message): Delivery | undefined {
  const subscription = subscriptionRef(subscriber);
  try {
    const envelope = readEnvelope(message.body);
    return { ...envelope, message, ref: { ...subscription, eventId: envelope.meta.id } };
  } catch (error) {
    runtime.telemetry.log('error', messageOf(error), { subscription: subscriber.name, messageId: message.id });
    runtime.telemetry.metric('Unreadable', subjectOf(subscription), 1);
    return undefined;
  }
}

/** Reads every row, and the aggregates that first receives will load, in one request. */
async function prepare({ runtime, subscriber }: Consumer, deliveries: readonly Delivery[]): Promise<Job[]> {
  // Finding a target runs the user's mapping, which a repeat must not do before its attempt is counted.
  const targets: (AggregateRef | undefined)[] = [];
  await new Promise<void>((resolve) => {
    const cancel = runtime.clock.after(TARGET_WAIT_MS, resolve);
    const finding = deliveries.map(async (delivery, index) => {
      if (isFirstReceive(delivery)) targets[index] = await targetOfDelivery(subscriber, delivery);
    });
    void Promise.all(finding).then(cancel).then(resolve);
  });
  const known = [...targets];
  const wanted = known.filter((target) => target !== undefined);
  const { rows, aggregates } = await runtime.store.getDeliveries(
    deliveries.map(({ ref }) => ref),
    wanted,
  );
  const read = new Map(wanted.map((ref, index) => [refKey(ref), aggregates[index]]));
  const firstLoad: Loader = async (ref) =>
    read.has(refKey(ref)) ? read.get(refKey(ref)) : runtime.store.getAggregate(ref);
  return deliveries.map((delivery, index) => {
    const target = known[index];
    return { delivery, row: rows[index], target, firstLoad: target && firstLoad };
  });
}

/** Deliveries to one aggregate would only conflict with each other, so they share a lane. */
function lanesOf(jobs: readonly Job[]): Job[][] {
  const lanes = new Map<string, Job[]>();
  for (const job of jobs) {
    const key = job.target ? refKey(job.target) : job.delivery.meta.id;
    lanes.set(key, [...(lanes.get(key) ?? []), job]);
  }
  return [...lanes.values()];
}
