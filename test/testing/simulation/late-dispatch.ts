// A lease keeps two runs of a handler apart, so a dispatch's claim matters only for a commit that lands after its run has
// ended. The command creates an aggregate with a new id, so that no version stands in for the claim.
import { aggregate, command, defineApp, defineModule, subscription } from 'eventspine';
import { simulateOn } from '../../../lib/testing/simulation/simulate.js';
import { Move, Moved } from './app.js';

const File = command('File', {
  creates: aggregate('Receipt', Moved.schema),
  input: Moved.schema,
  handle: ({ input }) => input,
});
const Filing = subscription('Filing', {
  on: Moved,
  handle: ({ event, dispatch }) => dispatch(File, event, { key: 'receipt' }),
});
const app = defineApp('receipts', {
  modules: [defineModule('bank', { commands: [Move, File], subscriptions: [Filing] })],
});

export function simulateLateDispatch(seed: number) {
  return simulateOn({ faults: ['late_commit'] }, app, {
    seed,
    async workload({ dispatch }) {
      for (let count = 0; count < 30; count++) await dispatch(Move, { account: `a${count}`, by: 1 });
    },
  });
}
