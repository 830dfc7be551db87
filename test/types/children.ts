import { defineModule, event, expose, type InputWorkflow, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import * as z from 'zod';
import { exactly } from './exactly.js';

const Row = workflow('Row', {
  input: z.object({ cents: z.int(), currency: z.string().default('EUR') }),
  run: async ({ input }) => ({ label: input.currency.trim(), cents: input.cents }),
});
const OnEvent = workflow('OnEvent', { on: event('a.v1.B', z.object({})), id: () => 'a', run: async () => 1 });

const Import = workflow('Import', {
  input: z.object({ import_id: z.string() }),
  id: ({ input, caller }) => `${caller.id}/${input.import_id}`,
  progress: z.object({ done: z.int() }),
  run: async ({ child, progress }) => {
    const { cents } = await child('a', Row, { cents: 1 });
    progress({ done: 1 });
    // @ts-expect-error the input is checked
    await child('b', Row, { cents: '1' });
    // @ts-expect-error an event starts it
    await child('c', OnEvent, {});
    // @ts-expect-error so is the progress
    progress({ done: 'all' });
    return { total: cents };
  },
});

const Depth = z.object({ depth: z.int() });
const Tree: InputWorkflow<typeof Depth, number> = workflow('Tree', {
  input: Depth,
  run: async ({ input: { depth }, child }) => (depth === 0 ? 0 : 1 + (await child('next', Tree, { depth: depth - 1 }))),
});

// @ts-expect-error it needs "on" or "input"
workflow('Neither', { run: async () => 1 });
// @ts-expect-error an event needs an id
workflow('NoId', { on: event('a.v1.C', z.object({})), run: async () => 1 });

expose(Import, {
  allow: ({ input, meta, caller }) => input.import_id !== '' && meta.actor?.id === caller.id,
  allowStart: ({ input }) => input.import_id !== '',
  allowCancel: ({ input }) => input.import_id !== '',
  viewProgress: ({ progress }) => exactly<number>()(progress.done),
  output: z.object({ total: z.number() }),
});
// @ts-expect-error the result must fit "output"
expose(Import, { output: z.object({ total: z.string() }) });
expose(Import, { view: ({ result }) => String(result.total), output: z.string() });
// @ts-expect-error an event starts it
expose(OnEvent, { allowStart: () => true });

const run = await createTestApp(defineModule('a', { workflows: [Import, Row] })).start(Import, { import_id: 'i' });
exactly<number | undefined>()(run.result?.total);
exactly<number | undefined>()(run.progress?.done);
