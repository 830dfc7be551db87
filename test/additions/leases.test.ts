// The rows of three calls: one that is leased, one whose lease has expired, and one with an answer that has yet to commit.
import { expect, it, vi } from 'vitest';
import { MINUTE } from '../../lib/model/duration.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { leasingAt } from './leases-app.js';
import { openFixture } from './table.js';

async function open(id: string, outside: () => unknown) {
  const { store, now, bodies } = await openFixture('leases');
  const { Flow, runtime } = leasingAt(store, now, outside);
  const ref = { module: 'kept', subscription: 'Flow', eventId: JSON.parse(bodies[id]).id };
  return {
    deliverAfter: (ms: number, message?: string) => leasingAt(store, now + ms, outside).deliver(bodies[id], message),
    row: async () => (await store.getDeliveries([ref])).rows[0],
    result: async () => (await runAccess(runtime).runOf(Flow, id)).result,
  };
}

it('a stored lease keeps its call from running until it has expired', async () => {
  const outside = vi.fn(() => 'again');
  const { deliverAfter, row } = await open('leased', outside);
  await deliverAfter(1000, 'first');
  expect(outside).not.toHaveBeenCalled();
  await deliverAfter(MINUTE, 'first');
  expect([await row(), outside.mock.calls.length]).toMatchObject([{ status: 'done', attempts: 2 }, 1]);
});

it("an expired lease stays counted towards the attempts that the call's task gives it", async () => {
  const { deliverAfter, row } = await open('lapsed', () => Promise.reject(new Error('down')));
  expect(await row()).toMatchObject({ lapsed: true, attempts: 1 });
  await deliverAfter(1000);
  expect(await row()).toMatchObject({ status: 'dead', attempts: 2 });
});

it('a stored answer reaches its run, and the call does not run again', async () => {
  const outside = vi.fn(() => 'again');
  const { deliverAfter, result } = await open('answered', outside);
  await deliverAfter(1000, 'first');
  expect([await result(), outside.mock.calls]).toEqual(['kept', []]);
});
