// The tickets example under `dev --lose 0.3`, killed twice. `npm run test:tickets` runs it.
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { mockGateway } from '../../examples/tickets/mock-gateway.js';
import { inParallel } from '../../lib/runtime/support/concurrency.js';
import { runCli } from '../support/cli.js';
import { spawnDev, tempDir } from '../support/dev-process.js';
import { eventually } from '../support/eventually.js';
import { signed, whsec } from '../support/webhooks.js';

const [CHECKOUTS, TICKETS] = [Number(process.env.CHECKOUTS ?? 200), Number(process.env.TICKETS ?? 3000)];
const TIMEOUT_MS = 300_000 + TICKETS * 400;
const SECRET = whsec('tickets');
const [show_id, price_cents] = ['gala', 100];

it('ends each checkout as tickets or a refund, and refunds each ticket once', { timeout: TIMEOUT_MS }, async () => {
  const refunds = [];
  const gateway = mockGateway((path, request) => path === '/refund' && refunds.push(request)).listen(0, '127.0.0.1');
  onTestFinished(() => void gateway.close());
  await once(gateway, 'listening');
  const dataDir = tempDir();
  const env = { GATEWAY_URL: `http://127.0.0.1:${gateway.address().port}`, TICKETS_PAYMENTS_WEBHOOK: SECRET };
  const start = () => spawnDev({ cwd: 'examples/tickets', dataDir, env, args: ['--lose', '0.3'] });
  let dev = start();
  let app = await dev.ready();
  async function killAndRestart() {
    await dev.stop('SIGKILL');
    dev = start();
    app = await dev.ready();
  }
  const until = (check) => eventually(check, TIMEOUT_MS);
  /** Repeats a request under one key until it succeeds, as a careful caller does. */
  const post = (path, body, headers) =>
    until(async () => expect((await app.post(path, body, headers)).status).toBeLessThan(300));
  const runs = async (...args) => JSON.parse((await runCli(['runs', ...args, '--json', '--data', dataDir])).stdout);

  // Every fourth order wants the seats of the one before it, and every fifth is paid twice.
  const seatsEach = TICKETS / (CHECKOUTS * 0.75) > 4 ? 20 : 4;
  const orders = Array.from({ length: CHECKOUTS }, (_, at) => {
    const block = at - Math.floor((at + 1) / 4);
    const seats = Array.from({ length: seatsEach }, (_, seat) => block * seatsEach + seat + 1);
    return {
      order_id: `o${at}`,
      seats,
      payments: at % 5 === 0 ? [`p${at}`, `p${at}-again`] : [`p${at}`],
      paysEarly: at % 3 === 0,
    };
  });
  const cents = seatsEach * price_cents;
  await post('/box/OpenShow', { show_id, seats: 10_000, price_cents }, { 'idempotency-key': 'show' });
  let placed = 0;
  await inParallel(orders, 4, async ({ order_id, seats, payments, paysEarly }) => {
    const pay = async () => {
      for (const payment_id of payments) {
        const body = JSON.stringify({ order_id, payment_id, cents });
        await until(async () =>
          expect((await app.post('/webhooks/payments', body, signed.standard(SECRET, body))).status).toBeLessThan(300),
        );
      }
    };
    if (paysEarly) await pay();
    await post('/box/PlaceOrder', { order_id, show_id, seats }, { 'idempotency-key': order_id });
    if (++placed === CHECKOUTS / 2) await killAndRestart();
    if (!paysEarly) await pay();
  });

  const ticketsByPayment = new Map<string, number>();
  for (const { order_id, seats } of orders) {
    const { status } = await until(async () => {
      const { body } = await app.get(`/box/Checkout/${order_id}`);
      expect(['completed', 'failed']).toContain(body.status);
      return body;
    });
    const { state } = (await app.get(`/box/Ticket/${encodeURIComponent(`${show_id}/${seats[0]}`)}`)).body;
    expect(state?.order_id === order_id).toBe(status === 'completed');
    if (status === 'completed') ticketsByPayment.set(state.payment_id, seatsEach);
  }
  const payments = orders.flatMap((order) => order.payments);
  const owed = payments.filter((id) => !ticketsByPayment.has(id));
  await until(() => expect(refunds.map(({ payment_id }) => payment_id).sort()).toEqual(owed.sort()));
  const issued = ticketsByPayment.size * seatsEach;
  expect(issued).toBeGreaterThanOrEqual(TICKETS);

  await post('/box/CancelShow', { show_id }, { 'idempotency-key': 'cancel' });
  await until(() => expect(refunds.length).toBeGreaterThan(owed.length + issued / 3));
  await killAndRestart();
  await until(async () =>
    expect((await app.get(`/box/RefundShow/${show_id}`)).body.result).toEqual({
      refunded: issued,
      unconfirmedTickets: [],
    }),
  );
  const back = (id) =>
    refunds.filter(({ payment_id }) => payment_id === id).reduce((sum, refund) => sum + refund.cents, 0);
  expect([refunds.length, payments.filter((id) => back(id) !== cents)]).toEqual([owed.length + issued, []]);
  expect((await app.get(`/box/Ticket?list=valid&by=${show_id}`)).body.items).toEqual([]);

  expect((await runs('list', 'Checkout', '--status', 'failed')).runs).toHaveLength(CHECKOUTS / 4);
  expect((await runs('list', '--stuck')).runs).toEqual([]);
  const { stdout } = await runCli(['runs', 'show', 'RefundShow', show_id, '--data', dataDir]);
  expect(stdout).toMatch(new RegExp(`^refund +each .* done +{"done":${issued},"discarded":0}`, 'm'));
});
