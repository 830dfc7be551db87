import { aggregate, command, defineModule, expose, listener, reject, subscription, useCase } from 'eventspine';
import * as z from 'zod';
import { OrderPaid, OrderPlaced, PaymentReceived } from './contracts.js';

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
  emits: [OrderPaid],
  handle: ({ input, state, emit }) => {
    emit(OrderPaid, input);
    return { ...state, status: 'PAID' };
  },
});

export const CancelUnpaidOrder = command('CancelUnpaidOrder', {
  updates: Order,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  guard: ({ state }) => state.status === 'PENDING',
  handle: ({ state }) => ({ ...state, status: 'CANCELLED' }),
});

const Line = z.object({ sku: z.string(), quantity: z.int().positive() });

export const Reservation = aggregate('Reservation', Line);

export const ReserveLine = command('ReserveLine', {
  creates: Reservation,
  input: Line.extend({ order_id: z.string() }),
  id: ({ input }) => `${input.order_id}/${input.sku}`,
  guard: ({ input }) => input.quantity <= 10 || reject('too_many', 'One order may reserve at most 10 of an item.'),
  handle: ({ input }) => ({ sku: input.sku, quantity: input.quantity }),
});

/** If the line cannot be reserved, there is no order and no event. */
export const Checkout = useCase('Checkout', {
  input: PlaceOrder.input.extend({ lines: z.tuple([Line], Line) }),
  run: async ({ input, step }) => {
    const order = await step(PlaceOrder, { order_id: input.order_id, total_cents: input.total_cents });
    const reservation = await step(ReserveLine, { order_id: order.id, ...input.lines[0] });
    return { order_id: order.id, reservation_id: reservation.id };
  },
});

export const ordering = defineModule('ordering', {
  commands: [PlaceOrder, MarkOrderPaid, CancelUnpaidOrder, ReserveLine],
  useCases: [Checkout],
  subscriptions: [
    subscription('MarkOrderPaidOnPaymentReceived', {
      on: PaymentReceived,
      command: MarkOrderPaid,
      input: { order_id: 'event.order_id' },
    }),
    subscription('CancelOrderIfUnpaid', { on: OrderPlaced, after: '30m', command: CancelUnpaidOrder }),
  ],
  listeners: [
    listener('NoteLargeOrder', {
      on: OrderPlaced,
      handle: ({ event }) => {
        if (event.total_cents >= 100_000) console.log(`A large order: ${JSON.stringify(event.order_id)}`);
      },
    }),
  ],
  http: [expose(PlaceOrder), expose(MarkOrderPaid), expose(Checkout), expose(Order), expose(Reservation)],
});
