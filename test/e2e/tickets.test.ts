// Workflows on the real bundles. The stack also checks each of their requests against its function's role.
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { mockGateway } from '../../examples/tickets/mock-gateway.js';
import { runCli } from '../support/cli.js';
import { eventually, startStack } from '../support/stack.js';
import { signed, whsec } from '../support/webhooks.js';

it('sells two tickets, cancels and terminates checkouts from the command line, and refunds the show', async () => {
  const refunds = [];
  const gateway = mockGateway((path, request) => path === '/refund' && refunds.push(request)).listen(0, '127.0.0.1');
  onTestFinished(() => void gateway.close());
  await once(gateway, 'listening');
  const env = { GATEWAY_URL: `http://127.0.0.1:${gateway.address().port}`, TICKETS_PAYMENTS_WEBHOOK: whsec('tickets') };
  const app = await startStack('examples/tickets/cdk.ts', { env });
  onTestFinished(() => app.stop());
  const reaches = (run: string, status: string) =>
    eventually(async () => expect((await app.get(`/box/${run}`)).body.status).toBe(status));

  await app.post('/box/OpenShow', { show_id: 'gala', seats: 9, price_cents: 100 });
  await app.post('/box/PlaceOrder', { order_id: 'paid', show_id: 'gala', seats: [1, 2] });
  await app.post('/box/PlaceOrder', { order_id: 'unpaid', show_id: 'gala', seats: [3] });
  const body = JSON.stringify({ order_id: 'paid', payment_id: 'p1', cents: 200 });
  await app.post('/webhooks/payments', body, signed.standard(env.TICKETS_PAYMENTS_WEBHOOK, body));
  await reaches('Checkout/paid', 'completed');
  await reaches('Checkout/unpaid', 'waiting');

  const { stdout } = await runCli(['runs', 'cancel', 'Checkout', 'unpaid', '--yes', '--data', app.dataDir]);
  expect(stdout).toContain('It is cancelled');
  await reaches('Checkout/unpaid', 'cancelled');
  expect((await app.get('/box/Seat/gala%2F3')).body.state.status).toBe('FREE');

  await app.post('/box/CancelShow', { show_id: 'gala' });
  await reaches('RefundShow/gala', 'completed');
  expect(refunds).toEqual([1, 2].map(() => ({ payment_id: 'p1', cents: 100 })));

  await app.post('/box/OpenShow', { show_id: 'encore', seats: 2, price_cents: 100 });
  for (const seat of [1, 2]) {
    await app.post('/box/PlaceOrder', { order_id: `late${seat}`, show_id: 'encore', seats: [seat] });
    await reaches(`Checkout/late${seat}`, 'waiting');
  }
  await runCli(['pause', 'Checkout', '--data', app.dataDir]);
  const runs = (...args: string[]) => runCli(['runs', ...args, '--data', app.dataDir]);
  expect((await runs('terminate', 'Checkout', '--yes')).stderr).toContain("either a run's id or");
  expect((await runs('terminate', 'Checkout', '--before', '1h', '--yes')).stdout).toContain('no such run');
  const asked = await runCli(['runs', 'terminate', 'Checkout', '--all', '--data', app.dataDir], { stdin: 'n\n' });
  expect(asked.stderr).toMatch(/That is 2 runs of Checkout: 2 waiting.*Nothing was changed/s);
  expect((await runs('terminate', 'Checkout', '--since', '1h', '--yes')).stdout).toContain('Terminated 2 runs');
  await reaches('Checkout/late2', 'terminated');
  expect((await runs('show', 'Checkout', 'late1', '--limit', '1')).stdout).toMatch(/is terminated.*1 of its 3 tools/s);
  expect((await runs('redrive', 'Checkout', '--all')).stdout).toContain('no such run to redrive');
  const listed = await runCli(['runs', 'list', '--data', app.dataDir]);
  expect(listed.stdout.match(/.* is paused.*/g)).toEqual(['Checkout is paused, so no run of it starts or goes on.']);
});
