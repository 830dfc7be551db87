import { aggregate, command, defineApp, expose, schedule, service, useCase } from 'eventspine';
import { createClient } from 'eventspine/client';
import { replace } from 'eventspine/testing';
import * as z from 'zod';
import { exactly } from './exactly.js';

const state = z.object({ owner: z.string(), count: z.int() });
const Note = aggregate('Note', state, { listBy: 'owner', version: 2, upgrade: () => ({ owner: '', count: 0 }) });
// @ts-expect-error count is not text
aggregate('Note', state, { listBy: 'count' });
// @ts-expect-error the upgrade leaves out a field
aggregate('Note', state, { version: 2, upgrade: () => ({ owner: '' }) });

const input = z.object({ id: z.string() });
const Make = command('Make', { creates: Note, input, handle: () => ({ owner: '', count: 0 }) });
const Put = command('Put', {
  upserts: Note,
  input,
  id: ({ input }) => input.id,
  handle: () => ({ owner: '', count: 0 }),
});
const Drop = command('Drop', {
  deletes: Note,
  input,
  id: ({ input }) => input.id,
  guard: ({ state }) => state.count === 0,
});
command('Drop', {
  deletes: Note,
  input,
  id: ({ input }) => input.id,
  handle: ({ state }) => void exactly<number>()(state.count),
});
// @ts-expect-error only a delete may leave out its handle
command('Idle', { updates: Note, input, id: ({ input }) => input.id });

expose(Make, { auth: 'jwt', allow: ({ state }) => exactly<undefined>()(state), view: ({ state }) => state.count });
expose(Drop, { auth: 'jwt', allow: ({ state, input }) => state.owner === input.id });
// @ts-expect-error an upsert may find nothing
expose(Put, { auth: 'jwt', allow: ({ state, caller }) => state.owner === caller.id });
// @ts-expect-error allow must say yes or no
expose(Note, { auth: 'jwt', allow: ({ state }) => state.owner });

const Filed = aggregate('Filed', state, { lists: { byOwner: { by: ({ state }) => state.owner } } });
expose(Filed);
expose(Filed, { view: ({ state }) => state.count });
expose(Filed, {
  auth: 'jwt',
  allow: ({ caller, state }) => state.owner === caller.id,
  allowList: ({ caller, list, by }) => exactly<'byOwner' | undefined>()(list) && by === caller.id,
});
expose(Note, { allow: () => true, allowList: ({ list }) => exactly<undefined>()(list) });
// @ts-expect-error a list needs allowList beside allow
expose(Filed, { auth: 'jwt', allow: () => true });
// @ts-expect-error a command has no list
expose(Drop, { allowList: () => true });

const Rates = service('Rates', () => ({ of: (day: string) => day.length }));
// @ts-expect-error the fake does not fit
replace(Rates, { of: () => 'one' });
const Clear = useCase('Clear', {
  input,
  run: async ({ input, step, use }) => {
    exactly<undefined>()((await step(Drop, input)).state);
    return use(Rates).of(input.id);
  },
});

schedule('Nightly', { cron: '0 3 * * *', command: Clear, input: ({ time }) => ({ id: time.toISOString() }) });
// @ts-expect-error the input lacks its id
schedule('Nightly', { cron: '0 3 * * *', command: Clear, input: {} });

schedule('Paged', { cron: '0 3 * * *', handle: ({ time, list }) => list(Note, { by: time.toISOString() }) });

const client = createClient(defineApp('app', { modules: [] }));
exactly<number>()((await client.dispatch(Clear, { id: '' })).result);
exactly<string | undefined>()((await client.list(Note, { by: '' })).items[0]?.state.owner);
// @ts-expect-error the input lacks its id
await client.dispatch(Make, {});
