import { createTestApp } from 'eventspine/testing';
import { expect, test } from 'vitest';
import shop from './app.js';
import { OrderPaid, OrderPlaced, PaymentReceived } from './contracts.js';
import { fulfillment, Shipment } from './fulfillment.js';
import { Checkout, Order, ordering, PlaceOrder, Reservation } from './ordering.js';

const order = { order_id: 'o-1', total_cents: 500 };
const payment = { order_id: 'o-1', amount_cents: 500 };

test('placing an order starts its shipment', async () => {
  const app = createTestApp(shop);
  await app.dispatch(PlaceOrder, order);
  await app.settle();
  app.expectEmitted(OrderPlaced, order);
  expect(await app.state(Shipment, 'o-1')).toEqual({ status: 'PENDING' });
});

test('fulfillment makes one shipment for an order that it hears of twice', async () => {
  const app = createTestApp(fulfillment, { contracts: [OrderPlaced] });
  await app.deliver(OrderPlaced, order);
  await app.deliver(OrderPlaced, order);
  expect(await app.all(Shipment)).toMatchObject([{ id: 'o-1', version: 1 }]);
  app.expectHandled();
});

test('a checkout reserves its line', async () => {
  const app = createTestApp(ordering);
  const { result } = await app.dispatch(Checkout, { ...order, lines: [{ sku: 'tea', quantity: 2 }] });
  expect(await app.state(Reservation, result.reservation_id)).toEqual({ sku: 'tea', quantity: 2 });
});

test('a checkout whose line is refused leaves no order and no event', async () => {
  const app = createTestApp(ordering);
  const checkout = app.dispatch(Checkout, { ...order, lines: [{ sku: 'tea', quantity: 11 }] });
  await expect(checkout).rejects.toMatchObject({ code: 'too_many' });
  expect(await app.all(Order)).toEqual([]);
  expect(app.events()).toEqual([]);
});

test("the payment provider's webhook marks the order paid", async () => {
  const app = createTestApp(shop);
  await app.seed(Order, 'o-1', { status: 'PENDING', total_cents: 500 });
  await app.postWebhook('payments', { type: 'payment.succeeded', data: payment });
  await app.settle();
  expect(await app.state(Order, 'o-1')).toMatchObject({ status: 'PAID' });
  app.expectEmitted(OrderPaid, { order_id: 'o-1' });
});

test('a payment does not revive a cancelled order', async () => {
  const app = createTestApp(ordering);
  await app.seed(Order, 'o-1', { status: 'CANCELLED', total_cents: 500 });
  await app.deliver(PaymentReceived, payment);
  expect(app.deliveries()).toMatchObject([{ status: 'skipped' }]);
  expect(app.events(OrderPaid)).toEqual([]);
});

test('a payment that comes before its order is retried', async () => {
  const app = createTestApp(ordering);
  await app.deliver(PaymentReceived, payment);
  await app.dispatch(PlaceOrder, order);
  await app.advance('5s');
  expect(await app.state(Order, 'o-1')).toMatchObject({ status: 'PAID' });
});

test('a payment with no order becomes a dead letter, which can be redriven', async () => {
  const app = createTestApp(ordering);
  await app.deliver(PaymentReceived, payment);
  await app.advance('1h');
  expect(app.deadLetters()).toMatchObject([{ attempts: 5 }]);
  await app.dispatch(PlaceOrder, order);
  await app.redrive('MarkOrderPaidOnPaymentReceived');
  expect(await app.state(Order, 'o-1')).toMatchObject({ status: 'PAID' });
});

test('an order is cancelled if it is still unpaid after 30 minutes', async () => {
  const app = createTestApp(ordering);
  await app.dispatch(PlaceOrder, order);
  await app.dispatch(PlaceOrder, { ...order, order_id: 'o-2' });
  await app.advance('29m');
  await app.deliver(PaymentReceived, payment);
  expect((await app.all(Order)).map(({ state }) => state.status)).toEqual(['PAID', 'PENDING']);
  await app.advance('1m');
  expect((await app.all(Order)).map(({ state }) => state.status)).toEqual(['PAID', 'CANCELLED']);
});
