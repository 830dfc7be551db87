// Each tool here is given an event that its workflow does not declare. types.test.ts reads the compiler's messages.
import { correlate, event, workflow } from 'eventspine';
import * as z from 'zod';

const Order = z.object({ id: z.string() });
const Placed = event('box.v1.Placed', Order);
const Paid = event('box.v1.Paid', Order);
const Done = event('box.v1.Done', Order);

workflow('DeclaresNone', {
  on: Placed,
  id: ({ event }) => event.id,
  run: async ({ id, waitFor, emit }) => {
    await waitFor('a', Paid);
    await waitFor('b', [Paid, Done], { timeout: '1m' });
    await emit('c', Done, { id });
  },
});

workflow('DeclaresOthers', {
  on: Placed,
  id: ({ event }) => event.id,
  awaits: [correlate(Paid, ({ event }) => event.id)],
  emits: [Done],
  run: async ({ id, waitFor, emit }) => {
    await waitFor('a', Done);
    await waitFor('b', [Paid, Done], { timeout: '1m' });
    await emit('c', Paid, { id });
  },
});
