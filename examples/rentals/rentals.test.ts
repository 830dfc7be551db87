import type { Caller } from 'eventspine';
import { createTestApp, replace } from 'eventspine/testing';
import { expect, test } from 'vitest';
import business from './app.js';
import { Entry } from './audit.js';
import { Invoice } from './billing.js';
import { Item } from './catalog.js';
import { customerOf, InvoiceOverdue, RentalReturned, RentalReturnedV1 } from './contracts.js';
import { EraseProfile, type Mail, Mailer, Profile, SaveProfile } from './customers.js';
import { BookRental, Rental, ReturnRental } from './rentals.js';

const caller: Caller = { kind: 'jwt', issuer: 'https://login.example.com', id: 'first' };
const other: Caller = { ...caller, id: 'second' };
const customer = customerOf(caller);

async function booked() {
  const sent: Mail[] = [];
  const app = createTestApp(business, {
    services: [replace(Mailer, { send: async (mail) => void sent.push(mail) })],
  });
  await app.seed(Item, 'drill', { name: 'Drill', daily_cents: 1500 });
  await app.dispatch(SaveProfile, { email: 'first@example.com' }, { caller });
  const { result } = await app.dispatch(BookRental, { sku: 'drill', days: 2 }, { caller });
  const { rental_id } = result;
  async function pay(type: string, amount_cents: number) {
    await app.postWebhook('payments', { type, data: { rental_id, amount_cents } });
    await app.settle();
  }
  async function giveBack() {
    await pay('deposit.paid', 5000);
    await app.dispatch(ReturnRental, { rental_id, note: 'Scratched' });
    await app.settle();
  }
  return { app, sent, rental_id, pay, giveBack };
}

test("a customer sees their rental without the depot's note, and nobody else sees it", async () => {
  const { app, rental_id, giveBack } = await booked();
  await giveBack();
  const list = `/rentals/Rental?by=${encodeURIComponent(customer)}`;
  const state = { sku: 'drill', amount_cents: 3000, status: 'RETURNED' };

  expect((await app.get(list, { caller })).body).toEqual({ items: [{ id: rental_id, version: 3, state }] });
  expect((await app.get(list, { caller: other })).status).toBe(403);
  expect(await app.get(`/rentals/Rental/${rental_id}`, { caller: other })).toMatchObject({ status: 404 });
});

test('only its customer can cancel a rental', async () => {
  const { app, rental_id } = await booked();
  expect(await app.post('/rentals/CancelRental', { rental_id }, { caller: other })).toMatchObject({ status: 404 });
  expect(await app.post('/rentals/CancelRental', { rental_id }, { caller })).toMatchObject({
    body: { result: { status: 'CANCELLED' } },
  });
});

test('anyone can look at an item', async () => {
  const { app } = await booked();
  expect(await app.get('/rentals/Item/drill')).toMatchObject({ body: { state: { daily_cents: 1500 } } });
});

test('an item that was stored in dollars is rented in cents', async () => {
  const { app } = await booked();
  await app.seed(Item, 'saw', { name: 'Saw', daily_dollars: 19.99 }, { version: 1 });
  const { result } = await app.dispatch(BookRental, { sku: 'saw', days: 1 }, { caller });
  expect(await app.state(Rental, result.rental_id)).toMatchObject({ amount_cents: 1999 });
});

test('an unpaid rental is cancelled after 30 minutes, and a later deposit waits for a refund', async () => {
  const { app, rental_id, pay } = await booked();
  await app.advance('29m');
  expect(await app.state(Rental, rental_id)).toMatchObject({ status: 'UNPAID' });
  await app.advance('1m');
  expect(await app.state(Rental, rental_id)).toMatchObject({ status: 'CANCELLED' });
  await pay('deposit.paid', 5000);
  expect(app.deadLetters()).toMatchObject([{ subscription: 'ConfirmRentalOnDeposit' }]);
});

test('a rental with its deposit is not cancelled', async () => {
  const { app, rental_id, pay } = await booked();
  await pay('deposit.paid', 5000);
  await app.advance('1h');
  expect(await app.state(Rental, rental_id)).toMatchObject({ status: 'CONFIRMED' });
  app.expectHandled();
});

test('an invoice and one mail follow a return, even if its event comes twice', async () => {
  const { app, sent, rental_id, giveBack } = await booked();
  await giveBack();
  for (const { meta } of app.events(RentalReturned)) await app.redeliver(meta.id);
  expect(await app.state(Invoice, rental_id)).toMatchObject({ status: 'OPEN', amount_cents: 3000 });
  expect(sent).toMatchObject([{ to: 'first@example.com', subject: `Invoice ${rental_id} is ready` }]);
});

test('a return in version 1 of the event is invoiced too', async () => {
  const { app } = await booked();
  await app.deliver(RentalReturnedV1, { rental_id: 'old', customer, dollars: 19.99 });
  expect(await app.state(Invoice, 'old')).toMatchObject({ amount_cents: 1999 });
});

test('a payment that comes hours before its invoice pays it', async () => {
  const { app, rental_id, pay } = await booked();
  await pay('deposit.paid', 5000);
  await pay('invoice.paid', 3000);
  await app.advance('6h');
  await app.dispatch(ReturnRental, { rental_id, note: '' });
  await app.advance('15m');
  expect(await app.state(Invoice, rental_id)).toMatchObject({ status: 'PAID' });
  app.expectHandled();
});

test('the night after they are due, more invoices than one page holds become overdue', async () => {
  const { app } = await booked();
  for (let n = 0; n < 120; n++) await app.deliver(RentalReturned, { rental_id: `r-${n}`, customer, amount_cents: 100 });
  await app.advance('15d');
  expect(app.events(InvoiceOverdue)).toHaveLength(0);
  await app.advance('2h');
  expect(app.events(InvoiceOverdue)).toHaveLength(120);
  app.expectHandled();
});

test('an erased customer gets no mail, and no event holds their address', async () => {
  const { app, sent, giveBack } = await booked();
  await app.dispatch(EraseProfile, {}, { caller });
  await giveBack();
  expect(await app.read(Profile, customer)).toBeUndefined();
  expect(sent).toEqual([]);
  expect(JSON.stringify(app.events())).not.toContain('first@example.com');
  app.expectHandled();
});

test('the audit has every event of rentals, and no other', async () => {
  const { app, giveBack } = await booked();
  await giveBack();
  const types = (await app.all(Entry)).map(({ state }) => state.type);
  expect(types.sort()).toEqual(['rentals.v1.RentalBooked', 'rentals.v2.RentalReturned']);
});
