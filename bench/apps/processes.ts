// Three workflows: five steps, five calls in a row, and one over a list. A fourth has five steps, and a request starts it.
import { aggregate, command, defineApp, defineModule, event, expose, useCase, workflow } from 'eventspine';
import * as z from 'zod';

const Start = z.object({ id: z.string() });
export const Started = event('work.v1.Started', Start);
const Part = aggregate('Part', z.object({ status: z.string() }));
const Item = aggregate('Item', z.object({}), { lists: { all: { by: () => 'all' } } });

export const Begin = command('Begin', {
  creates: aggregate('Job', Start),
  input: Start,
  emits: [Started],
  handle: ({ input, emit }) => {
    emit(Started, input);
    return input;
  },
});
const MakePart = command('MakePart', { creates: Part, input: z.object({}), handle: () => ({ status: 'MADE' }) });
const AddItem = command('AddItem', { creates: Item, input: z.object({}), handle: () => ({}) });
export const AddItems = useCase('AddItems', {
  input: z.int(),
  async run({ input, step }) {
    for (let count = 0; count < input; count++) await step(AddItem, {});
  },
});

const FIVE = ['first', 'second', 'third', 'fourth', 'fifth'];

/** The start's id says which of the three it is. */
export const Work = workflow('Work', {
  on: Started,
  id: ({ event }) => event.id,
  async run({ id, step, call, each }) {
    if (id.startsWith('steps')) for (const name of FIVE) await step(name, MakePart, {});
    if (id.startsWith('calls')) for (const name of FIVE) await call(name, () => ({ ok: true }));
    return id === 'each' ? (await each('all', Item, { list: 'all', by: 'all' }, () => undefined)).done : 0;
  },
});

export const work = defineModule('work', {
  commands: [Begin, MakePart, AddItem],
  useCases: [AddItems],
  workflows: [Work],
  http: [expose(Begin, { auth: 'public', allow: () => true })],
});

const MakeOwnPart = command('MakePart', {
  creates: aggregate('Part', Part.schema),
  input: z.object({}),
  handle: () => ({ status: 'MADE' }),
});
const Asked = workflow('Asked', {
  input: Start,
  id: ({ input }) => input.id,
  async run({ step }) {
    for (const name of FIVE) await step(name, MakeOwnPart, {});
  },
});
const asked = defineModule('asked', {
  commands: [MakeOwnPart],
  workflows: [Asked],
  http: [expose(Asked, { auth: 'public', allow: () => true, allowStart: () => true })],
});

export default defineApp('processes', { modules: [work, asked] });
