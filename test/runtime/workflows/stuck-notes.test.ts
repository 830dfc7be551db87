// The notes by which a run's route knows of dead deliveries.
import { expect, it } from 'vitest';
import { readJournal } from '../../../lib/runtime/state/journal.js';
import { runAccess, startFromCode } from '../../../lib/runtime/workflows/run-access.js';
import { isStuck } from '../../../lib/runtime/workflows/stuck.js';
import { startVirtual, throttled } from '../../support/virtual.js';
import { family } from './family.js';
import { Replied } from './flows.js';

/** The child "a" is stuck, and "b" will be once it has a reply. */
async function started() {
  const { module, Parent, Child } = family(
    ({ kid }) => Promise.allSettled([kid('a'), kid('b')]),
    async ({ id, waitFor, call }) => {
      if (id === 'b') await waitFor('reply', Replied);
      await call('ask', () => Promise.reject(new Error('down')));
    },
  );
  const flow = startVirtual(module, [Replied]);
  const cause = { correlationId: 'c', causationId: undefined, hops: 0 };
  const request = { caller: { kind: 'system', id: 'test' }, cause, deadline: Infinity };
  await flow.run(startFromCode(flow.runtime, Parent, { id: 'p' }, request));
  await flow.drain();
  const parent = flow.world.deployed.find(({ name }) => name === 'Parent');
  return { ...flow, Parent, Child, parent, terminate: runAccess(flow.runtime).terminate };
}

it('a stale note that cannot be deleted does not fail the read', async () => {
  const flow = await started();
  await flow.run(flow.terminate(flow.Child, 'a'));
  await flow.drain();
  flow.faults.deletePage = throttled;
  const { ref } = flow.parent;
  expect(await flow.run(isStuck(flow.runtime.store, ref, await readJournal(flow.store, ref, 'p')))).toBe(false);
  expect(flow.requests).toContain('deletePage');
});

it("a note expires though it commits after its run's pages have got their expiry", async () => {
  const flow = await started();
  const { parent } = flow;
  const endParent = async () => {
    await flow.terminate(flow.Parent, 'p');
    for (const _ of ['turn', 'expire']) {
      await flow.relay();
      await flow.invoke(parent.queue.receive(parent.queue.visible()), parent);
    }
  };
  flow.faults.commit = async (forward, { writes }) => {
    if (!writes.some(({ page }) => page?.key.startsWith('dead#'))) return forward();
    flow.faults.commit = undefined;
    await endParent();
    return forward();
  };
  await flow.publish(Replied, { id: 'b', text: 'child' });
  await flow.drain();
  const pages = [...flow.store.pages.values()].flatMap((ofRun) => [...ofRun]);
  const notes = pages.filter(([key]) => key.startsWith('dead#'));
  expect(notes.map(([, { expiresAt }]) => expiresAt !== undefined)).toEqual([true, true, true, true]);
});

it('a run is not stuck by the dead delivery of a child that has ended since', async () => {
  const flow = await started();
  // The terminate commits, and nothing has yet closed the dead call of "a".
  await flow.run(flow.terminate(flow.Child, 'a'));
  const { ref } = flow.parent;
  expect(await flow.run(isStuck(flow.runtime.store, ref, await readJournal(flow.store, ref, 'p')))).toBe(false);
});
