import { aggregate, command, defineModule, expose } from 'eventspine';
import * as z from 'zod';
import { OrderPlaced } from './contracts.js';

export const Order = aggregate(
  'Order',
  z.object({ status: z.enum(['PENDING', 'PAID', 'CANCELLED']), total_cents: z.int() }),
);

export const PlaceOrder = command('PlaceOrder', {
  creates: Order,
  input: z.object({ order_id: z.string(), total_cents: z.int().positive() }),
  id: ({ input }) => input.order_id,
  emits: [OrderPlaced],
  handle: ({ input, emit }) => {
    emit(OrderPlaced, input);
    return { status: 'PENDING', total_cents: input.total_cents };
  },
});

export const MarkOrderPaid = command('MarkOrderPaid', {
  updates: Order,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  guard: ({ state }) => state.status === 'PENDING',
  handle: ({ state }) => ({ ...state, status: 'PAID' }),
});

export const ordering = defineModule('ordering', {
  commands: [PlaceOrder, MarkOrderPaid],
  http: [expose(PlaceOrder), expose(MarkOrderPaid), expose(Order)],
});
