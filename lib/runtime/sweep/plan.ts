import type { Subscriber } from '../../model/app.js';
import { MINUTE } from '../../model/duration.js';
import type { Timetable } from '../../model/subscription.js';
import { subscriptionRef } from '../delivery/delivery.js';
import { TICK_EVENT } from '../own-events.js';
import type { SubscriptionRef } from '../records.js';
import type { Queue, SweepRuntime } from './ports.js';

export const GRACE_MS: number = 5 * MINUTE;

/** All that the sweep knows of a subscription. It is plain data, so that the sweeper runs none of the user's code. */
export interface SubscriptionPlan {
  readonly name: string;
  readonly ref: SubscriptionRef;
  readonly events: readonly string[];
  readonly afterMs?: number | undefined;
  readonly timetable?: Timetable | undefined;
}

export function planOf(subscriber: Subscriber): SubscriptionPlan {
  const { name, timetable } = subscriber;
  const events = [...subscriber.events.keys()].sort();
  return { name, ref: subscriptionRef(subscriber), events, afterMs: subscriber.afterMs || undefined, timetable };
}

/** What it has a cursor for. */
export function cursorNamesOf({ events, timetable }: SubscriptionPlan): readonly string[] {
  return timetable ? [TICK_EVENT] : events;
}

/** Its pending rows wait for their time and not for a message, so the sweep sends them with no grace. */
export function isTimed({ afterMs, timetable }: SubscriptionPlan): boolean {
  return afterMs !== undefined || timetable !== undefined;
}

export interface Swept extends SubscriptionPlan {
  readonly queue: Queue;
}

/** One part of the sweep of one subscription. */
export interface Pass {
  readonly runtime: SweepRuntime;
  readonly swept: Swept;
  readonly deadline: number;
}

export function hasTime({ runtime, deadline }: Pass): boolean {
  return runtime.clock.now() < deadline;
}
