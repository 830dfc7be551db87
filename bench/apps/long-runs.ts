// One workflow whose runs are as long as their start event says.
import { aggregate, command, correlate, defineApp, defineModule, event, useCase, workflow } from 'eventspine';
import * as z from 'zod';

const Plan = z.object({
  shape: z.enum(['calls in a row', 'calls side by side', 'children', 'signals', 'signals that wait', 'steps', 'each']),
  count: z.int(),
  rateLimit: z.object({ count: z.int(), per: z.enum(['1s', '1m']) }).optional(),
});
export type Plan = z.infer<typeof Plan>;

const Started = event('long.v1.Started', Plan);
const Signalled = event('long.v1.Signalled', z.object({}));
const Item = aggregate('Item', z.object({}), { lists: { all: { by: () => 'all' } } });
const Note = aggregate('Note', z.object({}));

export const Begin = command('Begin', {
  creates: Note,
  input: Plan,
  emits: [Started],
  handle: ({ input, emit }) => {
    emit(Started, input);
    return {};
  },
});
export const Signal = command('Signal', {
  creates: Note,
  input: z.object({}),
  emits: [Signalled],
  handle: ({ emit }) => {
    emit(Signalled, {});
    return {};
  },
});
const AddNote = command('AddNote', { creates: Note, input: z.object({}), handle: () => ({}) });
const AddItem = command('AddItem', { creates: Item, input: z.object({}), handle: () => ({}) });
export const AddItems = useCase('AddItems', {
  input: z.int(),
  async run({ input, step }) {
    for (let count = 0; count < input; count++) await step(AddItem, {});
  },
});

export const RUN_ID = 'run';

const Child = workflow('Child', { input: z.object({}), run: async () => 1 });

/** Its result is how many calls, children, signals, steps or items it has seen. */
export const Long = workflow('Long', {
  on: Started,
  id: () => RUN_ID,
  awaits: [correlate(Signalled, () => RUN_ID)],
  async run({ event: { shape, count, rateLimit }, step, call, child, sleep, waitFor, each }) {
    const names = Array.from({ length: count }, (_, at) => `tool ${at}`);
    if (shape === 'calls side by side') return (await Promise.all(names.map((name) => call(name, () => 1)))).length;
    if (shape === 'children') return (await Promise.all(names.map((name) => child(name, Child, {})))).length;
    if (shape === 'each')
      return (await each('all', Item, { list: 'all', by: 'all' }, () => undefined, rateLimit && { rateLimit })).done;
    if (shape === 'signals that wait') await sleep('at first', '1h');
    let seen = 0;
    for (const name of names) {
      if (shape === 'calls in a row') await call(name, () => 1);
      else if (shape === 'steps' && seen < count - 1) await step(name, AddNote, {});
      else await waitFor(name, Signalled);
      seen++;
    }
    return seen;
  },
});

export default defineApp('long-runs', {
  modules: [
    defineModule('long', {
      commands: [Begin, Signal, AddNote, AddItem],
      useCases: [AddItems],
      workflows: [Long, Child],
    }),
  ],
});
