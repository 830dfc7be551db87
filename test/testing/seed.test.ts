import { aggregate, command, defineModule } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';

const Note = aggregate('Note', z.object({ owner: z.object({ id: z.string() }), from: z.int() }), {
  listBy: ({ state }) => state.owner.id,
  version: 3,
  upgrade: ({ state, from }) => ({ owner: { id: z.object({ user: z.string() }).parse(state).user }, from }),
});
const Write = command('Write', { creates: Note, input: Note.schema, handle: ({ input }) => input });
const notes = defineModule('notes', { commands: [Write] });

test.for([1, 2])('a state seeded at version %i is upgraded from it, and listed', async (version) => {
  const app = createTestApp(notes);
  await app.seed(Note, 'n', { user: 'u' }, { version });
  const { items } = await app.list(Note, { by: 'u' });
  expect(items).toEqual([{ id: 'n', version: 1, state: { owner: { id: 'u' }, from: version } }]);
});

test.for([0, 1.5, 4])('seeding at version %d is refused', async (version) => {
  await expect(createTestApp(notes).seed(Note, 'n', {}, { version })).rejects.toThrow('Note has 1 to 3');
});
