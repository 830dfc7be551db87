// A run goes on as soon as its undo is skipped, and may get to its dead deliveries before the operator does.
import { expect, it } from 'vitest';
import { redrive } from '../../lib/operator/repair.js';
import { skip, stuckUndo } from '../../lib/operator/run-skip.js';
import { skipUndo } from '../../lib/runtime/workflows/control.js';
import { fail, onVirtual } from '../runtime/workflows/flows.js';

const deadIn = (flow) => flow.store.rows.entries('flows/Flow').filter(([, { status }]) => status === 'dead');

async function stuckAt(undoing) {
  const flow = onVirtual((tools) => {
    tools.undo(() => undoing(tools));
    return fail();
  });
  await flow.start();
  await flow.drain();
  const app = flow.runningApp();
  return { flow, app, stuck: await flow.run(stuckUndo(app, 'Flow', 'r')) };
}

it('succeeds if the run has ended, and closed its dead turn, before that is redriven', async () => {
  const { flow, app, stuck } = await stuckAt(({ note }) => note('bug'));
  await flow.run(skipUndo(app, { name: 'Flow', ref: flow.ref }, 'r', stuck.undo));
  await flow.drain();
  expect(deadIn(flow)).toEqual([]);
  expect(await flow.run(skip(app, 'Flow', 'r', stuck))).toMatchObject({ status: 'failed' });
});

it('settles a delivery that has died again since it was shown', async () => {
  const { flow, app, stuck } = await stuckAt(({ call }) => call('refund', () => Promise.reject(new Error('down'))));
  await flow.run(redrive(app, { subscription: 'Flow', ids: 'all' }));
  await flow.drain();
  expect(deadIn(flow)).toHaveLength(1);
  await flow.run(skip(app, 'Flow', 'r', stuck));
  await flow.drain();
  expect([flow.journal().status, deadIn(flow)]).toEqual(['failed', []]);
});
