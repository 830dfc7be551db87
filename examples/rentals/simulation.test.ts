import type { Caller } from 'eventspine';
import { replace, simulate } from 'eventspine/testing';
import { expect, test } from 'vitest';
import business from './app.js';
import { Entry } from './audit.js';
import { Invoice } from './billing.js';
import { StockItem } from './catalog.js';
import { Mailer, SaveProfile } from './customers.js';
import { BookRental, Rental, ReturnRental } from './rentals.js';

const caller: Caller = { kind: 'jwt', issuer: 'https://login.example.com', id: 'first' };

test.for([1, 2, 3, 4, 5, 6, 7, 8])('the books balance under the faults of seed %i', async (seed) => {
  const mails = new Set<string>();
  await simulate(business, {
    seed,
    services: [replace(Mailer, { send: async ({ idempotencyKey }) => void mails.add(idempotencyKey) })],
    workload: async ({ dispatch, postWebhook, wait }) => {
      await dispatch(StockItem, { sku: 'drill', name: 'Drill', daily_cents: 1500 });
      await dispatch(SaveProfile, { email: 'first@example.com' }, { caller });
      for (const pays of [true, false, true, true]) {
        const booking = await dispatch(BookRental, { sku: 'drill', days: 1 }, { caller });
        if (!booking.ok) throw new Error(booking.message);
        if (!pays) continue;
        const { rental_id } = booking.answer.result;
        await postWebhook('payments', { type: 'deposit.paid', data: { rental_id, amount_cents: 5000 } });
        await wait('20m');
        const back = await dispatch(ReturnRental, { rental_id, note: '' });
        if (back.ok) await postWebhook('payments', { type: 'invoice.paid', data: { rental_id, amount_cents: 1500 } });
      }
    },
    invariants: {
      'no rental stays unpaid': async ({ all }) => (await all(Rental)).every(({ state }) => state.status !== 'UNPAID'),
      'each return has one paid invoice and one mail': async ({ all }) => {
        const returned = (await all(Rental)).filter(({ state }) => state.status === 'RETURNED');
        const invoices = new Map((await all(Invoice)).map(({ id, state }) => [id, state.status]));
        expect(invoices).toEqual(new Map(returned.map(({ id }) => [id, 'PAID'])));
        expect(mails.size).toBe(returned.length);
      },
      'each event of rentals is audited once': async ({ all, events }) =>
        (await all(Entry)).length === events().filter(({ type }) => type.startsWith('rentals.')).length,
    },
  });
});
