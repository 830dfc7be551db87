// A module with a parent and a child whose `run`s a test gives. Both take any input, and go by its `id`.
import { correlate, defineModule, expose, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import * as z from 'zod';
import { Add, Log, Note, Replied } from './flows.js';

export function family(parentRun, childRun = async ({ input }) => input.value, { route = {}, ...options } = {}) {
  const code = { parent: parentRun, child: childRun };
  const declare = (name, which, more = {}) =>
    workflow(name, {
      input: z.object({ id: z.string(), value: z.any().optional(), owner: z.string().optional() }),
      id: ({ input }) => input.id,
      awaits: [correlate(Replied, ({ event }) => (event.text === which ? event.id : undefined))],
      retry: { maxAttempts: 1 },
      run: (tools) =>
        code[which]({
          ...tools,
          note: (line) => tools.step(line, Note, { line }),
          kid: (id, value) => tools.child(id, Child, { id, value }),
        }),
      ...more,
    });
  const [Parent, Child] = [declare('Parent', 'parent', options), declare('Child', 'child')];
  const module = defineModule('flows', {
    commands: [Note, Add],
    workflows: [Parent, Child],
    http: [expose(Parent, { allowStart: () => true, allowCancel: () => true, ...route })],
  });
  const app = createTestApp(module);
  return {
    app,
    code,
    module,
    Parent,
    Child,
    start: (value?) => app.start(Parent, { id: 'p', value }),
    run: () => app.runOf(Parent, 'p'),
    statuses: (...ids) => Promise.all(ids.map(async (id) => (await app.runOf(Child, id))?.status)),
    reply: (id, text = 'child') => app.deliver(Replied, { id, text }),
    lines: async () => (await app.read(Log, 'log'))?.state.lines ?? [],
    dead: () => app.deadLetters().map(({ error }) => error),
  };
}

/** A child that notes its id, and then waits for a reply. Its undo notes that too. */
export async function waiting({ id, note, undo, waitFor }) {
  await note(`did ${id}`);
  undo(() => note(`undid ${id}`));
  await waitFor('reply', Replied);
  return id;
}
