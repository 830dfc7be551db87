import { reject, standardWebhooks, webhook } from 'eventspine';
import * as z from 'zod';
import { DepositReceived, Payment, PaymentReceived } from './contracts.js';

const Notice = z.object({ type: z.enum(['deposit.paid', 'invoice.paid']), data: z.unknown() });

export const payments = webhook('payments', {
  verify: standardWebhooks(),
  secret: 'rentals/payments-webhook',
  emits: [DepositReceived, PaymentReceived],
  toEvents: ({ body, emit }) => {
    const notice = Notice.safeParse(body);
    if (!notice.success) return;
    const payment = Payment.safeParse(notice.data.data);
    if (!payment.success) throw reject('invalid_payment', z.prettifyError(payment.error));
    emit(notice.data.type === 'deposit.paid' ? DepositReceived : PaymentReceived, payment.data);
  },
});
