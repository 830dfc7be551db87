import { execFileSync } from 'node:child_process';
import { build } from 'esbuild';
import { aggregate, command, defineModule, listener, subscription } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import shop from '../../examples/shop/app.js';
import { OrderPaid, OrderPlaced, PaymentReceived } from '../../examples/shop/contracts.js';
import { fulfillment, Shipment } from '../../examples/shop/fulfillment.js';
import { Order, ordering, PlaceOrder } from '../../examples/shop/ordering.js';
import { signed, whsec } from '../support/webhooks.js';

const Tally = aggregate('Tally', z.object({ count: z.int(), by: z.string() }));
const Add = command('Add', {
  updates: Tally,
  input: z.object({}),
  id: () => 't',
  handle: ({ state, caller }) => ({ count: state.count + 1, by: caller.id }),
});
const order = (order_id = 'o') => ({ order_id, total_cents: 5 });
const payment = { order_id: 'o', amount_cents: 5 };
const watching = (handle, options = {}) =>
  defineModule('watch', { subscriptions: [subscription('Watch', { on: OrderPlaced, handle, ...options })] });
const pause = () => new Promise((resolve) => setTimeout(resolve, 2));
async function tally() {
  const subscriptions = [subscription('Count', { on: OrderPlaced, command: Add, input: () => ({}) })];
  const app = createTestApp(defineModule('tally', { commands: [Add], subscriptions }));
  await app.seed(Tally, 't', { count: 0, by: '' });
  return app;
}
afterEach(() => void vi.useRealTimers());

describe('commands', () => {
  test('a seed replaces the state, emits nothing, and must fit the schema', async () => {
    const app = await tally();
    await app.seed(Tally, 't', { count: 7, by: '' });
    await expect(app.seed(Tally, 't', { count: 'x', by: '' })).rejects.toThrow(/seeded Tally.*count/s);
    expect(await app.read(Tally, 't')).toEqual({ id: 't', version: 2, state: { count: 7, by: '' } });
    expect(app.events()).toEqual([]);
  });

  test("a dispatch runs as its caller, and a key is that caller's own", async () => {
    const app = await tally();
    for (const id of ['a', 'a', 'b']) await app.dispatch(Add, {}, { caller: { kind: 'iam', id }, idempotencyKey: 'k' });
    expect(await app.state(Tally, 't')).toEqual({ count: 2, by: 'b' });
  });

  test('a misspelt option is refused', async () => {
    const app = createTestApp(shop);
    expect(() => createTestApp(shop, { secret: {} })).toThrow(/"secrets"/);
    expect(() => createTestApp(shop, { now: 'noon' })).toThrow(/"now" must be a time/);
    await expect(app.dispatch(PlaceOrder, order(), { idempotencykey: 'k' })).rejects.toThrow(/"idempotencyKey"/);
    await expect(app.postWebhook('payments', {}, { header: {} })).rejects.toThrow(/"headers"/);
  });

  test('listeners run with the dispatch, and subscriptions wait for settle', async () => {
    const heard = [];
    const app = createTestApp(
      defineModule('ordering', {
        commands: [PlaceOrder],
        listeners: [listener('Now', { on: OrderPlaced, handle: () => void heard.push('listener') })],
        subscriptions: [subscription('Later', { on: OrderPlaced, handle: () => void heard.push('subscription') })],
      }),
    );
    await app.dispatch(PlaceOrder, order());
    expect(heard).toEqual(['listener']);
    await app.settle();
    expect(heard).toEqual(['listener', 'subscription']);
  });

  test.each(['real', 'fake'])(
    'concurrent dispatches all count, under %s timers',
    async (timers) => {
      if (timers === 'fake') vi.useFakeTimers();
      const app = await tally();
      await Promise.all(Array.from({ length: 20 }, () => app.dispatch(Add, {})));
      await app.deliver(OrderPlaced, order());
      await app.advance('1d');
      expect(await app.state(Tally, 't')).toMatchObject({ count: 21 });
    },
    5000,
  );
});

describe('events', () => {
  test('an event that is redelivered changes state once', async () => {
    const app = await tally();
    await app.redeliver((await app.deliver(OrderPlaced, order())).id);
    expect(await app.state(Tally, 't')).toMatchObject({ count: 1 });
    await expect(app.redeliver('nothing')).rejects.toMatchObject({ code: 'unknown_event' });
  });

  test('an event that nothing listens to is refused', async () => {
    await expect((await tally()).deliver(OrderPaid, { order_id: 'o' })).rejects.toThrow(/Nothing listens to/);
  });

  test('concurrent deliveries each wait for a handler on real timers, which runs once for each', async () => {
    const handled = [];
    const app = createTestApp(
      watching(async ({ event, meta }) => {
        await pause();
        handled.push(`${event.order_id} ${meta.id}`);
      }),
    );
    await Promise.all(
      ['a', 'b', 'c'].map(async (id) => {
        const meta = await app.deliver(OrderPlaced, order(id));
        expect(handled).toContain(`${id} ${meta.id}`);
      }),
    );
    expect(handled).toHaveLength(3);
  });

  test('concurrent advances add up', async () => {
    const app = createTestApp(shop, { now: '2031-01-01T00:00:00Z' });
    await Promise.all([app.advance('1h'), app.advance('2h')]);
    expect(app.now()).toEqual(new Date('2031-01-01T03:00:00Z'));
  });

  test.each([
    ['exponential', [0, 5, 15, 35]],
    ['linear', [0, 5, 15, 30]],
    ['fixed', [0, 5, 10, 15]],
  ])('%s retries come at %j seconds', async (backoff, seconds) => {
    const times = [];
    const handle = () => {
      times.push(app.now().getTime() / 1000);
      throw new Error('down');
    };
    const app = createTestApp(watching(handle, { retry: { backoff, maxAttempts: 4 } }), { now: new Date(0) });
    await app.deliver(OrderPlaced, order());
    await app.advance('4s');
    expect(app.deliveries()).toMatchObject([{ status: 'retrying', attempts: 1 }]);
    await app.advance('30d');
    expect(times).toEqual(seconds);
    expect(app.deadLetters('Watch')).toMatchObject([{ attempts: 4, error: expect.stringContaining('down') }]);
  });

  test('a redrive takes the given events, or all', async () => {
    const handle = vi.fn().mockRejectedValue(new Error('down'));
    const app = createTestApp(watching(handle, { retry: { maxAttempts: 1 } }));
    const [a, b] = [await app.deliver(OrderPlaced, order('a')), await app.deliver(OrderPlaced, order('b'))];
    handle.mockResolvedValue(undefined);
    await app.redrive('Watch', a.id);
    expect(app.deadLetters()).toMatchObject([{ eventId: b.id }]);
    await app.redrive('Watch');
    expect(app.deliveries()).toMatchObject([{ status: 'done' }, { status: 'done' }]);
    await expect(app.redrive('Wach')).rejects.toThrow(/"Watch"/);
  });
});

describe('a module alone', () => {
  test('with a subscription file asks for its contracts', async () => {
    expect(() => createTestApp(fulfillment)).toThrow(/ordering.v1.OrderPlaced.*"contracts"/);
    const app = createTestApp(fulfillment, { contracts: [OrderPlaced] });
    await app.deliver(OrderPlaced, order());
    expect(await app.state(Shipment, 'o')).toEqual({ status: 'PENDING' });
    await expect(app.dispatch(PlaceOrder, order())).rejects.toMatchObject({ code: 'not_in_app' });
  });

  test('with a prefix hears the contracts that match it', async () => {
    const types = [];
    const module = watching(({ meta }) => void types.push(meta.type), { on: 'ordering.*' });
    expect(() => createTestApp(module)).toThrow(/"contracts"/);
    const app = createTestApp(module, { contracts: [OrderPlaced, OrderPaid] });
    await app.deliver(OrderPaid, { order_id: 'o' });
    await app.deliver(OrderPlaced, order());
    expect(types).toEqual([OrderPaid.name, OrderPlaced.name]);
  });
});

describe('webhooks', () => {
  const body = JSON.stringify({ type: 'payment.succeeded', data: payment });

  test('need no signature, and repeat only by id', async () => {
    const app = createTestApp(shop);
    const statuses = [];
    for (const id of [undefined, undefined, 'x', 'x'])
      statuses.push((await app.postWebhook('payments', body, { id })).status);
    expect(statuses).toEqual([202, 202, 202, 200]);
    expect(app.events(PaymentReceived)).toHaveLength(3);
  });

  test('are verified on request, by the virtual clock', async () => {
    const app = createTestApp(shop, { secrets: { 'shop/payments-webhook': whsec('right') } });
    const post = async (seed, time) =>
      (await app.postWebhook('payments', body, { verify: true, headers: signed.standard(whsec(seed), body, time) }))
        .status;
    expect([await post('wrong', app.now()), await post('right', new Date(0)), await post('right', app.now())]).toEqual([
      401, 401, 202,
    ]);
  });

  test('throw what a sender would see only as a 5xx', async () => {
    await expect(createTestApp(shop).postWebhook('payments', body, { verify: true })).rejects.toThrow(
      'The test has no secret "shop/payments-webhook"',
    );
  });
});

describe('a failed expectation', () => {
  test('says that settle is missing', async () => {
    const app = createTestApp(shop);
    await app.dispatch(PlaceOrder, order());
    const waiting =
      'Events that await settle():\n  ordering.v1.OrderPlaced to CancelOrderIfUnpaid\n  ordering.v1.OrderPlaced to StartFulfillmentOnOrderPlaced';
    await expect(app.state(Shipment, 'o')).rejects.toThrow(`There is no Shipment "o".\n${waiting}`);
    expect(() => app.expectHandled()).toThrow(`Not every event was handled.\n${waiting}`);
  });

  test('lists what there is instead, up to ten lines', async () => {
    const app = createTestApp(ordering);
    for (let n = 0; n < 12; n++) await app.dispatch(PlaceOrder, order(`o${n}`));
    expect(() => app.expectEmitted(OrderPlaced, { total_cents: 6 })).toThrow(
      "No ordering.v1.OrderPlaced was emitted with { total_cents: 6 }.\nEmitted:\n  ordering.v1.OrderPlaced { order_id: 'o0', total_cents: 5 }",
    );
    await expect(app.state(Order, 'x')).rejects.toThrow(/Order ids:\n {2}"o0".*"o7"\n {2}and 2 more\n/s);
  });

  test("gives a handler's error", async () => {
    const app = createTestApp(watching(() => Promise.reject(new Error('down'))));
    await app.deliver(OrderPlaced, order());
    expect(() => app.expectHandled()).toThrow(/Failed:\n {2}Watch: retrying after attempt 1: .*down/);
  });
});

test('the kit runs on plain Node, exits by itself, and imports no AWS SDK or test runner', async () => {
  const contents = `
    import { createTestApp } from 'eventspine/testing';
    import shop from './examples/shop/app.js';
    import { PlaceOrder } from './examples/shop/ordering.js';
    const app = createTestApp(shop);
    await app.dispatch(PlaceOrder, { order_id: 'o', total_cents: 5 });
    await app.settle();
    console.log(app.deliveries('StartFulfillmentOnOrderPlaced')[0].status, process.getActiveResourcesInfo().includes('Timeout'));`;
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: process.cwd() },
    tsconfig: 'tsconfig.json',
    bundle: true,
    platform: 'node',
    format: 'esm',
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => /aws|smithy|vitest/.test(path))).toEqual([]);
  expect(
    execFileSync(process.execPath, ['--input-type=module'], { input: outputFiles[0].text, encoding: 'utf8' }),
  ).toBe('done false\n');
});
