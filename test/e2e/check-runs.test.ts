// `eventspine check --runs` on the runs that a local stack has stored.
import { once } from 'node:events';
import { expect, it, onTestFinished } from 'vitest';
import { mockGateway } from '../../examples/tickets/mock-gateway.js';
import { runCli } from '../support/cli.js';
import { eventually, startStack } from '../support/stack.js';

const OWN = ['--snapshot', 'examples/tickets/app.contracts.json'];

it('passes the code that a run began on, and fails code that would stop it', async () => {
  const gateway = mockGateway(() => undefined).listen(0, '127.0.0.1');
  onTestFinished(() => void gateway.close());
  await once(gateway, 'listening');
  const env = { GATEWAY_URL: `http://127.0.0.1:${gateway.address().port}` };
  const app = await startStack('examples/tickets/cdk.ts', { env });
  onTestFinished(() => app.stop());
  await app.post('/box/OpenShow', { show_id: 'gala', seats: 9, price_cents: 100 });
  await app.post('/box/PlaceOrder', { order_id: 'unpaid', show_id: 'gala', seats: [3] });
  await eventually(async () => expect((await app.get('/box/Checkout/unpaid')).body.status).toBe('waiting'));

  const check = (entry: string, ...more: string[]) =>
    runCli(['check', '--data', app.dataDir, '--entry', entry, ...more]);
  const [same, changed, other, plain] = await Promise.all([
    check('examples/tickets/app.ts', '--runs'),
    check('test/fixtures/tickets-changed.ts', '--runs', '--json', ...OWN),
    check('examples/shop/app.ts', '--runs'),
    check('examples/tickets/app.ts'),
  ]);
  const passed = 'Replayed 1 unfinished run. This code would stop none.';
  expect(same).toMatchObject({ code: 0, stdout: expect.stringContaining(passed) });
  const findings = [{ code: 'run_would_stick', affects: ['Checkout "unpaid"'] }];
  expect([changed.code, JSON.parse(changed.stdout)]).toMatchObject([1, { status: 'breaking', runs: { findings } }]);
  expect(other).toMatchObject({ code: 1, stderr: expect.stringContaining('has none of the modules') });
  expect(plain).toMatchObject({ code: 1, stderr: expect.stringContaining('--data is for --runs') });
});
