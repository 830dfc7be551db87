import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { aggregate, command, defineApp, defineModule, event, expose, reject, subscription } from 'eventspine';
import * as z from 'zod';
import fromFile from './notes.subscriptions.js';

const input = z.object({ id: z.string() });
const Written = event('notes.v1.Written', input);
const Note = aggregate('Note', z.object({ by: z.string() }));

const Write = command('Write', {
  creates: Note,
  input,
  id: ({ input }) => input.id,
  emits: [Written],
  handle: async ({ input, emit }) => {
    if (input.id.startsWith('/')) console.log('waiting for a file');
    while (input.id.startsWith('/') && !existsSync(input.id)) await setTimeout(20);
    emit(Written, input);
    return { by: 'old code' };
  },
});

const Refuse = command('Refuse', {
  updates: Note,
  input,
  id: ({ input }) => input.id,
  guard: () => reject('refused', 'Never.'),
  handle: ({ state }) => state,
});

const Again = command('Again', { updates: Note, input, id: ({ input }) => input.id, handle: ({ state }) => state });

const Early = subscription('Early', { on: Written, handle: () => {} });

export default defineApp('notes', {
  modules: [
    defineModule('notes', {
      commands: [Write, Refuse, Again],
      subscriptions: [fromFile, Early],
      http: [expose(Write), expose(Refuse), expose(Note)],
    }),
  ],
});
