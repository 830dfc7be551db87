import { createHash } from 'node:crypto';
import { DAY, SECOND } from '../../../model/duration.js';
import { EventspineError } from '../../../model/errors.js';
import type { RateLimit } from '../../../model/policies.js';
import { type TaskLimit, taskOf } from '../../events/tasks.js';
import { pauseBeforeRetry, sleep, withinLimit } from '../../support/concurrency.js';
import { Refusal } from '../../support/refusal.js';
import { type Consumer, type Delivery, subscriptionRef } from '../delivery.js';
import { startOfDelivery } from '../reactions.js';
import { type Answer, admit } from './admission.js';

/** A start may come this share of `per` after its time, up to the next constant. The period is longer by as much. */
const LATE_SHARE = 0.05;
const MAX_LATE_MS = 5 * SECOND;
/** In multiples of the clock's slack, so 2 seconds. SQS delays by whole seconds, and a pause in the function does the rest. */
const LONGEST_PAUSE = 40;

interface Request {
  readonly hasSlot: boolean;
  /** How many times it was admitted and then missed its time. */
  readonly misses: number;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Admits the starts of one batch. Those with the same key share one read and one conditional write. */
export class RateLimiter {
  private readonly waiting = new Map<string, Request[]>();

  /** @param startBy no start is given a later time */
  constructor(
    private readonly consumer: Consumer,
    private readonly startBy: number,
  ) {}

  private lateMs({ perMs }: TaskLimit): number {
    const { slackMs } = this.consumer.runtime.clock;
    return slackMs && Math.ceil(Math.max(slackMs, Math.min(perMs * LATE_SHARE, MAX_LATE_MS)));
  }

  /**
   * Resolves to undefined at the moment at which the delivery must start, or else to the time at which to come back.
   * @param beforeStart is awaited once the delivery is admitted
   */
  async admit(
    consumer: Consumer,
    delivery: Delivery,
    hasSlot: boolean,
    beforeStart?: () => Promise<void>,
  ): Promise<number | undefined> {
    const { clock } = consumer.runtime;
    const declared = await this.limitOf(consumer, delivery);
    if (!declared) return undefined;
    const limit = { ...declared, key: createHash('sha256').update(declared.key).digest('hex') };
    for (let misses = 0; ; misses++) {
      const { admitted, at } = await this.ask(limit, { hasSlot: hasSlot || misses > 0, misses });
      if (!admitted) return at;
      await beforeStart?.();
      // A timer may fire a millisecond early.
      while (clock.now() < at) await sleep(clock, at - clock.now());
      // The limit is on real starts, so an admission that has become too old is not used.
      if (clock.now() <= at + this.lateMs(limit)) return undefined;
    }
  }

  /** A workflow's task has the limit of its tool. Any other delivery has its subscription's. */
  private async limitOf(consumer: Consumer, delivery: Delivery): Promise<TaskLimit | undefined> {
    const { rateLimit } = consumer.subscriber;
    if (!rateLimit) return Object(taskOf(delivery)).limit;
    const { clock } = consumer.runtime;
    const key = await withinLimit(clock, Math.max(SECOND, this.startBy - clock.now()), () =>
      this.keyOf(rateLimit, consumer, delivery),
    );
    return key === undefined ? undefined : { ...rateLimit, key };
  }

  private async keyOf(limit: RateLimit, consumer: Consumer, delivery: Delivery): Promise<string | undefined> {
    const context = await startOfDelivery(consumer, delivery);
    if (!context) return undefined;
    const key = limit.key ? await limit.key(context) : '';
    if (typeof key === 'string') return key;
    throw new EventspineError(
      'invalid_rate_key',
      `The rateLimit.key of ${consumer.subscriber.name} gave ${typeof key}. Return text.`,
    );
  }

  private ask(limit: TaskLimit, request: Pick<Request, 'hasSlot' | 'misses'>): Promise<Answer> {
    const { key } = limit;
    return new Promise((resolve, reject) => {
      const others = this.waiting.get(key);
      if (others) return void others.push({ ...request, resolve, reject });
      const requests = [{ ...request, resolve, reject }];
      this.waiting.set(key, requests);
      this.serve(limit, requests).catch((error: unknown) => {
        this.waiting.delete(key);
        for (const one of requests) one.reject(error);
      });
    });
  }

  /** Goes on until no request is left. More may join while it reads and writes. */
  private async serve(limit: TaskLimit, requests: Request[]): Promise<void> {
    const { clock } = this.consumer.runtime;
    for (let conflicts = 0; requests.length > 0; ) {
      if (await this.tryToAnswer(limit, requests)) continue;
      if (await pauseBeforeRetry(clock, conflicts++, this.startBy)) continue;
      throw new Refusal('busy', 'The rate limit could not be asked in time, because of conflicts or a slow table.');
    }
    this.waiting.delete(limit.key);
  }

  private async tryToAnswer(limit: TaskLimit, requests: Request[]): Promise<boolean> {
    const { store, clock } = this.consumer.runtime;
    const ref = { ...subscriptionRef(this.consumer.subscriber), key: limit.key };
    const asked = clock.now();
    const { rev = 0, starts = [], slots = [] } = (await store.getRate(ref)) ?? {};
    const now = clock.now();
    // No start can come before the write has returned, which is taken to need about as long as the read did.
    const leadMs = (clock.slackMs + now - asked) * 2 ** Math.max(...requests.map(({ misses }) => misses));
    const earliest = now + leadMs;
    if (earliest > this.startBy) return false;
    const latest = Math.min(this.startBy, earliest + LONGEST_PAUSE * clock.slackMs);
    const periodMs = limit.perMs + this.lateMs(limit);

    const served = requests.toSorted((a, b) => Number(b.hasSlot) - Number(a.hasSlot));
    const haveSlots = served.map(({ hasSlot }) => hasSlot);
    const { answers, ...times } = admit({ starts, slots }, haveSlots, {
      count: limit.count,
      periodMs,
      earliest,
      latest,
    });
    const expiresAt = Math.max(now, ...times.starts, ...times.slots) + periodMs + DAY;
    if (!(await store.putRate(ref, { ...times, rev: rev + 1, expiresAt }))) return false;
    requests.splice(0, served.length);
    for (const [index, request] of served.entries()) request.resolve(answers[index] as Answer);
    return true;
  }
}
