import { expect, it } from 'vitest';
import { showRun } from '../../lib/operator/runs.js';
import { onVirtual } from '../runtime/workflows/flows.js';

it("says that a run with no notes may have dead deliveries, if not all of its workflow's were read", async () => {
  const flow = onVirtual(({ id, call }) =>
    id === 'r' ? 'done' : call('ask', () => Promise.reject(new Error('down'))),
  );
  for (const id of ['r', 'a', 'b']) await flow.start(id);
  await flow.drain();
  const isUnsure = async (id, mostDead) =>
    (await flow.run(showRun(flow.runningApp(), 'Flow', id, { mostDead }))).isDeadUnsure;
  expect([await isUnsure('r', 1), await isUnsure('r', 3), await isUnsure('b', 1)]).toEqual([true, false, false]);
});
