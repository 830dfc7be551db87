// A whole app, with no generic parameter and no cast.
import { Stack } from 'aws-cdk-lib';
import { aggregate, command, defineApp, defineModule, event, expose, subscription } from 'eventspine';
import { EventSpine } from 'eventspine/cdk';
import * as z from 'zod';
import { Shipment, StartFulfillment } from '../../examples/shop/fulfillment.js';

export const OrderPlaced = event('ordering.v1.OrderPlaced', z.object({ order_id: z.string(), total_cents: z.int() }));

export const Order = aggregate(
  'Order',
  z.object({ status: z.enum(['PENDING', 'PAID', 'CANCELLED']), total_cents: z.int() }),
);

const PlaceOrder = command('PlaceOrder', {
  creates: Order,
  input: z.object({ order_id: z.string(), total_cents: z.int().positive() }),
  id: ({ input }) => input.order_id,
  emits: [OrderPlaced],
  handle: ({ input, emit }) => {
    emit(OrderPlaced, input);
    return { status: 'PENDING', total_cents: input.total_cents };
  },
});

const MarkOrderPaid = command('MarkOrderPaid', {
  updates: Order,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  guard: ({ state }) => state.status === 'PENDING',
  handle: ({ state }) => ({ ...state, status: 'PAID' }),
});

const ordering = defineModule('ordering', {
  commands: [PlaceOrder, MarkOrderPaid],
  http: [expose(PlaceOrder), expose(Order)],
});

const fulfillment = defineModule('fulfillment', {
  commands: [StartFulfillment],
  subscriptions: [
    subscription('StartFulfillmentOnOrderPlaced', {
      on: OrderPlaced,
      command: StartFulfillment,
      input: { order_id: 'event.order_id' },
      retry: { maxAttempts: 5, backoff: 'exponential', delay: '5s', onFailure: 'dead_letter' },
    }),
  ],
  http: [expose(Shipment)],
});

const shop = defineApp('shop', { modules: [ordering, fulfillment] });

new EventSpine(new Stack(), 'Shop', { app: shop, entry: 'examples/shop/app.ts' });
