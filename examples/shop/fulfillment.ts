import { aggregate, command, defineModule, expose, subscription } from 'eventspine';
import * as z from 'zod';
import { OrderPlaced } from './contracts.js';

export const Shipment = aggregate('Shipment', z.object({ status: z.enum(['PENDING', 'SHIPPED']) }));

export const StartFulfillment = command('StartFulfillment', {
  creates: Shipment,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  handle: () => ({ status: 'PENDING' }),
});

export const fulfillment = defineModule('fulfillment', {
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
