import { reject, retryLater } from 'eventspine';
import { createTestApp, replace } from 'eventspine/testing';
import { expect, test } from 'vitest';
import tickets from './app.js';
import { Checkout, OrderConfirmed } from './checkout.js';
import { Gateway } from './gateway.js';
import { Join, Membership } from './members.js';
import { PlaceOrder, Ticket } from './orders.js';
import { RefundShow, ShowRefunded } from './refund-show.js';
import { simulateTickets } from './scenario.js';
import { CancelShow, OpenShow, Seat } from './shows.js';
import { AcceptOffer, JoinWaitingList, SeatOffered } from './waiting-list.js';

const show_id = 'gala';

async function open(now?: string) {
  const gateway = {
    refunds: new Map<string, string>(),
    charges: Array.of<string>(),
    busyFor: 0,
    declines: false,
    isClosed: false,
  };
  const fake = replace(Gateway, {
    ask: async () => {},
    refund: async ({ payment_id, cents }, { idempotencyKey }) => {
      if (gateway.isClosed) throw reject('closed', 'The account is closed.');
      if (gateway.busyFor-- > 0) throw retryLater('429', { after: '2m' });
      gateway.refunds.set(idempotencyKey, `${payment_id} ${cents}`);
    },
    charge: async () => {
      if (gateway.declines) throw reject('declined', 'The card was declined.');
      gateway.charges.push(app.now().toISOString().slice(0, 10));
    },
  });
  const app = createTestApp(tickets, { services: [fake], ...(now && { now }) });
  await app.dispatch(OpenShow, { show_id, seats: 500, price_cents: 100 });
  return {
    app,
    gateway,
    refunds: () => [...gateway.refunds.values()],
    seat: async (seat: number) => (await app.state(Seat, `${show_id}/${seat}`)).status,
    order: (order_id: string, seats = [1]) => app.dispatch(PlaceOrder, { order_id, show_id, seats }).then(app.settle),
    pay: (order_id: string, payment_id: string, cents = 100) =>
      app.postWebhook('payments', { order_id, payment_id, cents }).then(app.settle),
  };
}

test('a paid order gets its tickets', async () => {
  const { app, order, pay, refunds, seat } = await open();
  await order('o1', [1, 2]);
  expect([await seat(1), (await app.runOf(Checkout, 'o1'))?.status]).toEqual(['HELD', 'waiting']);
  await pay('o1', 'p1', 200);
  expect((await app.get('/box/Checkout/o1')).body).toMatchObject({
    id: 'o1',
    status: 'completed',
    result: { tickets: ['gala/1', 'gala/2'] },
  });
  expect([await seat(2), refunds()]).toEqual(['SOLD', []]);
  app.expectEmitted(OrderConfirmed, { order_id: 'o1' });
});

test('a payment may come before its order', async () => {
  const { order, pay, seat } = await open();
  await pay('o1', 'p1');
  await order('o1');
  expect(await seat(1)).toBe('SOLD');
});

test('an unpaid order frees its seat after 15 minutes, and a late payment is refunded', async () => {
  const { app, order, pay, refunds, seat } = await open();
  await order('o1');
  await app.advance('15m');
  expect([await seat(1), (await app.runOf(Checkout, 'o1'))?.error?.code]).toEqual(['FREE', 'unpaid']);
  await pay('o1', 'p1');
  expect(refunds()).toEqual(['p1 100']);
});

test('a wrong amount and a second payment are refunded, and a second notice of one payment is not', async () => {
  const { order, pay, refunds, seat } = await open();
  await order('o1');
  await pay('o1', 'short', 99);
  await pay('o1', 'p1');
  await pay('o1', 'p1');
  await pay('o1', 'p2');
  expect([await seat(1), refunds()]).toEqual(['SOLD', ['short 99', 'p2 100']]);
});

test('an order for a taken seat holds nothing, and leaves the other order alone', async () => {
  const { app, order, seat } = await open();
  await order('o1', [2]);
  await order('o2', [1, 2]);
  expect((await app.runOf(Checkout, 'o2'))?.error?.code).toBe('seat_taken');
  expect([await app.read(Seat, 'gala/1'), await seat(2)]).toEqual([undefined, 'HELD']);
});

test('a payment for a show that was cancelled meanwhile is refunded', async () => {
  const { app, order, pay, refunds, seat } = await open();
  await order('o1');
  await app.dispatch(CancelShow, { show_id });
  await pay('o1', 'p1');
  expect([await seat(1), await app.all(Ticket), refunds()]).toEqual(['FREE', [], ['p1 100']]);
});

test('a cancelled show refunds each ticket through a busy gateway, and announces the end once', async () => {
  const { app, gateway, order, pay } = await open();
  for (let count = 0; count < 15; count++) {
    await order(
      `o${count}`,
      Array.from({ length: 20 }, (_, at) => count * 20 + at + 1),
    );
    await pay(`o${count}`, `p${count}`, 2000);
  }
  gateway.busyFor = 50;
  await app.dispatch(CancelShow, { show_id });
  await app.advance('1m');
  expect([(await app.runOf(RefundShow, show_id))?.status, app.events(ShowRefunded)]).toEqual(['running', []]);
  await app.advance('10m');
  expect(gateway.refunds.size).toBe(300);
  expect(app.events(ShowRefunded).map(({ data }) => data)).toEqual([{ show_id, refunded: 300, unconfirmed: 0 }]);
  app.expectHandled();
});

test('the run names a ticket whose refund an operator has given up', async () => {
  const { app, gateway, order, pay } = await open();
  await order('o1');
  await pay('o1', 'p1');
  gateway.isClosed = true;
  await app.dispatch(CancelShow, { show_id });
  await app.advance('1m');
  await app.discard('RefundShow');
  await app.advance('1h');
  expect((await app.runOf(RefundShow, show_id))?.result).toEqual({ refunded: 0, unconfirmedTickets: ['gala/1'] });
});

test('a freed seat is offered to one person after another, for ten minutes each', async () => {
  const { app, order, pay, seat } = await open();
  await order('o1');
  const waiters: string[] = [];
  for (let count = 0; count < 3; count++) {
    waiters.push((await app.dispatch(JoinWaitingList, { show_id })).id);
    await app.advance('5m');
  }
  const [first = '', second = ''] = waiters;
  const offered = () => app.events(SeatOffered).map(({ data }) => data.waiter_id);
  await app.advance('9m');
  expect(offered()).toEqual([first]);
  await app.advance('1m');
  await expect(app.dispatch(AcceptOffer, { waiter_id: first })).rejects.toMatchObject({ code: 'no_offer' });
  await app.dispatch(AcceptOffer, { waiter_id: second });
  await pay(second, 'p1');
  await app.advance('1h');
  expect([await seat(1), offered()]).toEqual(['SOLD', [first, second]]);
  app.expectHandled();
});

test('a membership renews each month, and lapses when the charge is declined', async () => {
  const { app, gateway } = await open('2030-01-31T12:00:00Z');
  await app.dispatch(Join, { member_id: 'm1' });
  await app.advance('70d');
  gateway.declines = true;
  await app.advance('100d');
  expect(gateway.charges).toEqual(['2030-01-31', '2030-02-28', '2030-03-31']);
  expect(await app.state(Membership, 'm1')).toMatchObject({ status: 'LAPSED', months_paid: 3 });
});

test.for([1, 2, 3, 4, 5, 6, 7, 8])('the books balance under the faults of seed %i', async (seed) => {
  expect((await simulateTickets(seed)).deliveries).toBeGreaterThan(5);
});
