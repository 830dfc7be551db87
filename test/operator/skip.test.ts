import { retryLater } from 'eventspine';
import { expect, it } from 'vitest';
import { MINUTE } from '../../lib/model/duration.js';
import { skip, stuckUndo } from '../../lib/operator/run-skip.js';
import { showRun } from '../../lib/operator/runs.js';
import { cancelRun } from '../../lib/runtime/workflows/control.js';
import { fail, Note, onVirtual } from '../runtime/workflows/flows.js';

const NOT_STUCK = { code: 'not_stuck' };

/** The run has a dead turn from before its cancel, and has not yet heard of the cancel. */
async function cancelledWhileStuck(undoIt) {
  const flow = onVirtual(async (tools) => {
    tools.undo(() => tools.note('last undo'));
    tools.undo(() => undoIt(tools));
    await tools.note('bug');
  });
  await flow.sweepAt(0);
  await flow.start();
  await flow.drain();
  await flow.run(cancelRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r'));
  return { ...flow, operate: (work, ...args) => flow.run(work(flow.runningApp(), 'Flow', 'r', ...args)) };
}

it('refuses to skip an undo whose call is only waiting', async () => {
  const flow = await cancelledWhileStuck(({ call }) =>
    call('refund', () => Promise.reject(retryLater('busy', { after: '10m' }))),
  );
  await flow.drain();
  await expect(flow.operate(stuckUndo)).rejects.toMatchObject(NOT_STUCK);
});

it('refuses to skip an undo whose step has attempts left, and skips it once it has none', async () => {
  const flow = await cancelledWhileStuck(({ step }) => step('release', Note, { line: 'bug' }));
  await flow.round();
  expect(flow.journal().undoing).toBe(1);
  // The turn that goes on has no row yet.
  await expect(flow.operate(stuckUndo)).rejects.toMatchObject(NOT_STUCK);
  await flow.round();
  // Now it is retrying, and the sweep's cursor has passed it.
  await flow.sweepAt(10 * MINUTE);
  await expect(flow.operate(stuckUndo)).rejects.toMatchObject(NOT_STUCK);

  await flow.drain();
  await flow.operate(skip, await flow.operate(stuckUndo));
  await flow.drain();
  expect(await flow.operate(showRun)).toMatchObject({ status: 'cancelled', stuck: false, skippedUndos: 1 });
  expect(flow.lines()).toEqual(['last undo']);
});

it("gives the error of the undo's dead call, and not an older one", async () => {
  const flow = await cancelledWhileStuck(({ call }) => call('refund', fail));
  await flow.drain();
  expect((await flow.operate(stuckUndo)).dead[0]).toMatchObject({ tool: 'refund', error: 'no: It is refused.' });
});

it('skips an undo whose step fails beside a sleep', async () => {
  const flow = await cancelledWhileStuck(({ sleep, note }) => Promise.all([sleep('nap', '1d'), note('refused')]));
  await flow.drain();
  await flow.operate(skip, await flow.operate(stuckUndo));
  await flow.drain();
  expect(flow.journal().status).toBe('cancelled');
});
