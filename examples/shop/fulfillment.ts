import { aggregate, command, defineModule, expose } from 'eventspine';
import * as z from 'zod';
import fromFile from './fulfillment.subscriptions.js';

export const Shipment = aggregate('Shipment', z.object({ status: z.enum(['PENDING', 'SHIPPED']) }));

export const StartFulfillment = command('StartFulfillment', {
  creates: Shipment,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  handle: () => ({ status: 'PENDING' }),
});

export const fulfillment = defineModule('fulfillment', {
  commands: [StartFulfillment],
  subscriptions: [fromFile],
  http: [expose(Shipment)],
});
