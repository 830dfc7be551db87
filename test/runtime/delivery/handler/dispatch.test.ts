// What a plain handler's dispatch does when it fails.
import { setImmediate } from 'node:timers/promises';
import { aggregate, command, defineModule, event, isRefusal, subscription } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { afterEach, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { EventspineError } from '../../../../lib/model/errors.js';
import { MemoryStore } from '../../../../lib/testing/memory/store.js';

const Paid = event('bank.v1.Paid', z.object({}));
const Account = aggregate('Account', z.object({ cents: z.int() }));
const Credit = command('Credit', {
  upserts: Account,
  input: z.object({ cents: z.int() }),
  id: () => 'a',
  guard: ({ input }) => input.cents > 0,
  handle: ({ input, state }) => ({ cents: (state?.cents ?? 0) + input.cents }),
});

async function run(handle, options = {}) {
  const subscriptions = [subscription('Book', { on: Paid, handle, ...options })];
  const app = createTestApp(defineModule('ledger', { commands: [Credit], subscriptions }));
  await app.deliver(Paid, {});
  await app.advance('10m');
  return { ...app.deliveries()[0], cents: (await app.read(Account, 'a'))?.state.cents };
}

function failNextLoad() {
  const failure = new EventspineError('storage_failed', 'DynamoDB failed');
  vi.spyOn(MemoryStore.prototype, 'getAggregate').mockRejectedValueOnce(failure);
}
afterEach(() => vi.restoreAllMocks());

it.each([
  ['before', setImmediate],
  ['after', () => undefined],
])('fails the attempt when a dispatch that nobody awaited fails %s the handler returns', async (_, wait) => {
  const outcome = await run(async ({ dispatch }) => {
    dispatch(Credit, { cents: 0 });
    await wait();
  });
  expect(outcome).toMatchObject({ status: 'dead', error: expect.stringContaining('Credit does not apply') });
});

it('lets a handler catch a refusal, even some time after it came', async () => {
  const outcome = await run(async ({ dispatch }) => {
    const refused = dispatch(Credit, { cents: 0 }, { key: 'a' });
    await setImmediate();
    await refused.catch(() => undefined);
    try {
      await dispatch(Credit, { cents: -1 }, { key: 'b' });
    } catch {
      await dispatch(Credit, { cents: 5 }, { key: 'c' });
    }
  });
  expect(outcome).toMatchObject({ status: 'done', attempts: 1, cents: 5 });
});

it.each([
  ['a false guard', { cents: 0 }, [true, true, false]],
  ['an input that does not fit', {}, [false, false, false]],
])('tells by isRefusal whether %s is a refusal', async (_, input, expected) => {
  let caught: unknown;
  await run(({ dispatch }) => dispatch(Credit, input).catch((error) => (caught = error)));
  expect([isRefusal(caught), isRefusal(caught, 'guard_failed'), isRefusal(caught, 'other')]).toEqual(expected);
});

it('does not lose a dispatch whose storage failure the handler swallows', async () => {
  failNextLoad();
  const outcome = await run(({ dispatch }) => dispatch(Credit, { cents: 5 }).catch(() => undefined));
  expect(outcome).toMatchObject({ status: 'done', cents: 5 });
});

it('does not double a dispatch that the handler tries again after a storage failure', async () => {
  failNextLoad();
  let runs = 0;
  const outcome = await run(async ({ dispatch }) => {
    runs++;
    await dispatch(Credit, { cents: 5 }, { key: 'a' }).catch(() => dispatch(Credit, { cents: 5 }, { key: 'b' }));
    if (runs === 1) throw new Error('the mail did not go');
  });
  expect(outcome).toMatchObject({ status: 'done', cents: 5 });
});

it('fails a dispatch that the handler does not declare, even if it catches that', async () => {
  const handle = ({ dispatch }) => dispatch(Credit, { cents: 5 }).catch(() => undefined);
  const outcome = await run(handle, { dispatches: [] });
  expect(outcome).toMatchObject({
    status: 'dead',
    error: 'Book dispatched "Credit". Add it to its "dispatches".',
    cents: undefined,
  });
  expect(await run(handle, { dispatches: [Credit] })).toMatchObject({ status: 'done', cents: 5 });
});
