import { command, event, subscription } from 'eventspine';
import * as z from 'zod';
import { exactly } from './exactly.js';
import { Order, OrderPlaced } from './shop.js';

const Paid = event(
  'billing.v1.Paid',
  z.object({ order: z.object({ id: z.string() }), cents: z.int(), payer: z.object({ name: z.string() }).optional() }),
);

const Settle = command('Settle', {
  updates: Order,
  input: z.object({ order_id: z.string(), total_cents: z.int(), note: z.string().optional() }),
  id: ({ input }) => input.order_id,
  handle: ({ state }) => state,
});
const paid = { on: Paid, command: Settle };

subscription('EventFits', { on: OrderPlaced, command: Settle });

// @ts-expect-error the event does not fit, so "input" is needed
subscription('EventDoesNotFit', { on: Paid, command: Settle });

subscription('Paths', {
  ...paid,
  input: { order_id: 'event.order.id', total_cents: 'event.cents' },
});

subscription('MetaAndOptional', {
  ...paid,
  input: { order_id: 'meta.id', total_cents: 'event.cents', note: 'event.payer.name' },
});

subscription('Function', {
  ...paid,
  input: ({ event, meta }) => {
    exactly<number>()(event.cents);
    return { order_id: meta.id, total_cents: event.cents };
  },
});

subscription('WrongPath', {
  ...paid,
  // @ts-expect-error no such path
  input: { order_id: 'event.order.di', total_cents: 'event.cents' },
});

subscription('WrongType', {
  ...paid,
  // @ts-expect-error a number for text
  input: { order_id: 'event.cents', total_cents: 'event.cents' },
});

subscription('MaybeAbsent', {
  ...paid,
  // @ts-expect-error an optional value for a required field
  input: { order_id: 'event.payer.name', total_cents: 'event.cents' },
});

subscription('MissingField', {
  ...paid,
  // @ts-expect-error total_cents is not mapped
  input: { order_id: 'event.order.id' },
});

subscription('UnknownField', {
  ...paid,
  // @ts-expect-error misspelt field
  input: { order_id: 'event.order.id', total_cents: 'event.cents', ntoe: 'meta.id' },
});

subscription('FunctionLacksField', {
  ...paid,
  // @ts-expect-error total_cents is missing
  input: ({ event }) => ({ order_id: event.order.id }),
});

const placed = { on: OrderPlaced, command: Settle };

subscription('Duration', {
  ...placed,
  // @ts-expect-error not a duration
  retry: { delay: '5 seconds' },
});

subscription('Backoff', {
  ...placed,
  // @ts-expect-error not a backoff
  retry: { backoff: 'quadratic' },
});
