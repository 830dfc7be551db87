// A run that is over leaves no dead delivery that could do nothing.
import { expect, it } from 'vitest';
import { discard } from '../../../lib/operator/repair.js';
import { cancelRun, terminateRun } from '../../../lib/runtime/workflows/control.js';
import { fail, inKit, Noted, onVirtual, Replied } from './flows.js';

const deadIn = (flow) => flow.store.rows.entries('flows/Flow').filter(([, { status }]) => status === 'dead');

it('a cancelled run closes the turn that had died in its code', async () => {
  const flow = inKit(async ({ note, undo }) => {
    undo(() => note('undone'));
    await note('bug');
  });
  await flow.start();
  expect(await flow.dead()).toEqual(['a bug']);
  await flow.cancel();
  expect([(await flow.run()).status, await flow.dead(), await flow.lines()]).toEqual(['cancelled', [], ['undone']]);
});

it('closes it in a later commit if the last one is full', async () => {
  const flow = onVirtual(async ({ note, undo, emit }) => {
    undo(() => Promise.all(Array.from({ length: 97 }, (_, at) => emit(`e${at}`, Noted, {}))));
    await note('bug');
  });
  await flow.start();
  await flow.drain();
  await flow.run(cancelRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r'));
  await flow.drain();
  expect([flow.journal().status, flow.journal().turns, deadIn(flow), flow.stored().expiresAt]).toEqual([
    'cancelled',
    undefined,
    [],
    expect.any(Number),
  ]);
});

it.for(['dead', 'on its way'])("terminating closes an undo's after_return that is %s", async (when) => {
  const flow = onVirtual(({ note, undo, waitFor, call }) => {
    undo(() => waitFor('never', Replied));
    undo(() => Promise.race([note('first'), call('slow', () => 1).then(() => note('late'))]));
    return fail();
  });
  await flow.start();
  if (when === 'dead') await flow.drain();
  else while (!flow.world.log.some(({ envelope }) => envelope.includes('"unfinished"'))) await flow.round();
  expect(deadIn(flow)).toHaveLength(when === 'dead' ? 1 : 0);
  await flow.run(terminateRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r'));
  if (when !== 'dead') {
    // The run's own task comes first, and so finds nothing dead.
    await flow.relay();
    for (const message of flow.receive().toReversed()) await flow.run(flow.invoke([message]));
  }
  await flow.drain();
  expect(deadIn(flow)).toEqual([]);
});

it("says when a race's dead loser can be discarded, and lets the run end without it then", async () => {
  const flow = onVirtual(async ({ call, sleep, waitFor }) => {
    await Promise.race([call('slow', () => Promise.reject(new Error('down'))), sleep('enough', '1s')]);
    await waitFor('answer', Replied);
  });
  const discardAll = () => flow.run(discard(flow.runningApp(), { subscription: 'Flow', ids: 'all' }));
  await flow.start();
  await flow.drain();
  await expect(discardAll()).rejects.toThrow(
    /may still await the call "slow".*only lost a race.*once the run has returned/,
  );
  await flow.reply();
  await flow.drain();
  await discardAll();
  await flow.drain();
  expect([flow.journal().status, deadIn(flow)]).toEqual(['completed', []]);
});
