import { event, workflow } from 'eventspine';
import * as z from 'zod';
import { Gateway } from './gateway.js';
import { Ticket, VoidTicket } from './orders.js';
import { ShowCancelled } from './shows.js';

export const ShowRefunded = event(
  'box.v1.ShowRefunded',
  z.object({ show_id: z.string(), refunded: z.int(), unconfirmed: z.int() }),
);

export const RefundShow = workflow('RefundShow', {
  on: ShowCancelled,
  id: ({ event }) => event.show_id,
  emits: [ShowRefunded],
  run: async ({ id: show_id, each, emit }) => {
    const { done, discarded, discardedIds } = await each(
      'refund',
      Ticket,
      { list: 'valid', by: show_id },
      async ({ item, use, dispatch, idempotencyKey, signal }) => {
        const { payment_id, cents } = item.state;
        await use(Gateway).refund({ payment_id, cents }, { idempotencyKey, signal });
        await dispatch(VoidTicket, { ticket_id: item.id });
      },
      { rateLimit: { count: 80, per: '1s' } },
    );
    await emit('announce', ShowRefunded, { show_id, refunded: done, unconfirmed: discarded });
    // These tickets are still valid, and someone has to ask the gateway whether their money went back.
    return { refunded: done, unconfirmedTickets: discardedIds };
  },
});
