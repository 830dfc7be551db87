import type { Subscriber } from '../../model/app.js';
import type { Envelope } from '../envelope.js';
import type { CommandStore, DeliveryStore, Inbox, Message, Runtime } from '../ports.js';
import type { DeliveryRef, SubscriptionRef } from '../records.js';

export type DeliveryRuntime = Runtime<CommandStore & DeliveryStore>;

/** One subscription reading its queue. */
export interface Consumer {
  readonly runtime: DeliveryRuntime;
  readonly subscriber: Subscriber;
  readonly inbox: Inbox;
}

/** One event on its way to one subscription. */
export interface Delivery extends Envelope {
  readonly ref: DeliveryRef;
  readonly message: Message;
}

export function subscriptionRef(subscriber: Subscriber): SubscriptionRef {
  return { module: subscriber.module.storedAs, subscription: subscriber.storedAs };
}
