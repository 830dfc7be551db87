import { defineModule, reject, standardWebhooks, webhook } from 'eventspine';
import * as z from 'zod';
import { PaymentReceived } from './contracts.js';

const Notice = z.object({ type: z.literal('payment.succeeded'), data: z.unknown() });

export const payments = defineModule('payments', {
  webhooks: [
    webhook('payments', {
      verify: standardWebhooks(),
      secret: 'shop/payments-webhook',
      emits: [PaymentReceived],
      toEvents: ({ body, emit }) => {
        const notice = Notice.safeParse(body);
        if (!notice.success) return;
        const payment = PaymentReceived.schema.safeParse(notice.data.data);
        if (!payment.success) throw reject('invalid_payment', z.prettifyError(payment.error));
        emit(PaymentReceived, payment.data);
      },
    }),
  ],
});
