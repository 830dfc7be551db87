import { aggregate, command, defineModule, expose } from 'eventspine';
import * as z from 'zod';
import { OrderPlaced } from './contracts.js';

export const Order = aggregate('Order', z.object({ customer: z.string(), total_cents: z.int() }));

export const PlaceOrder = command('PlaceOrder', {
  creates: Order,
  input: z.object({ order_id: z.string().min(1), customer: z.string().min(1), total_cents: z.int().positive() }),
  id: ({ input }) => input.order_id,
  emits: [OrderPlaced],
  handle: ({ input, emit }) => {
    emit(OrderPlaced, input);
    return { customer: input.customer, total_cents: input.total_cents };
  },
});

export const ordering = defineModule('ordering', {
  commands: [PlaceOrder],
  http: [expose(PlaceOrder), expose(Order)],
});
