// An app with tenants that has some of every kind of work. Each text that a tenant stores ends up in its own `Account`.
import {
  aggregate,
  command,
  correlate,
  defineApp,
  defineModule,
  event,
  expose,
  listener,
  query,
  reject,
  schedule,
  subscription,
  timer,
  webhook,
  workflow,
} from 'eventspine';
import * as z from 'zod';

const Line = z.object({ id: z.string(), line: z.string() });
export const Written = event('books.v1.Written', Line);
export const Joined = event('books.v1.Joined', z.object({ id: z.string() }));
export const Heard = event('books.v1.Heard', Line);

export function declare({ hasTenants = true, isShared = false, lists = {}, more = {} } = {}) {
  const Account = aggregate(
    'Account',
    z.object({
      lines: z.array(z.string()),
      group: z.string(),
      email: z.string().optional(),
      due: z.string().optional(),
    }),
    {
      listBy: 'group',
      lists: { all: { by: () => 'all' }, ...lists },
      unique: { email: ({ state }) => state.email },
      shared: isShared,
    },
  );
  const Organisation = aggregate('Organisation', z.object({ joins: z.int(), due: z.string().optional() }), {
    shared: true,
    lists: { all: { by: () => 'all' } },
  });
  const id = ({ input }) => input.id;
  const Open = command('Open', {
    creates: Account,
    input: z.object({ id: z.string(), email: z.string().optional(), due: z.string().optional() }),
    id,
    handle: ({ input: { email, due } }) => ({ lines: [], group: 'g', email, due }),
  });
  const add = ({ input, state }) => ({ ...state, lines: [...state.lines, input.line] });
  const Note = command('Note', { updates: Account, input: Line, id, handle: add });
  const Write = command('Write', {
    updates: Account,
    input: Line.extend({ for: z.string().optional() }),
    id,
    emits: [Written],
    handle(context) {
      context.emit(Written, context.input, { tenant: context.input.for });
      return add(context);
    },
  });
  const Join = command('Join', {
    upserts: Organisation,
    input: z.object({ id: z.string(), due: z.string().optional(), for: z.string().optional() }),
    id,
    emits: [Joined],
    handle({ input, state, emit }) {
      emit(Joined, { id: input.id }, { tenant: input.for });
      return { joins: (state?.joins ?? 0) + 1, due: input.due };
    },
  });
  const Child = workflow('Child', { input: Line, id, run: ({ input, step }) => step('note', Note, input) });
  const Flow = workflow('Flow', {
    input: Line,
    id,
    awaits: [correlate(Heard, ({ event }) => event.id)],
    async run({ input, meta, call, child, waitFor }) {
      const seen = await call('read', async ({ read }) => (await read(Account, input.id)).state.lines.length);
      await child('child', Child, input);
      return [meta.tenant, seen, (await waitFor('heard', Heard)).event.line];
    },
  });
  const heard = [];
  const module = defineModule('books', {
    commands: [Open, Note, Write, Join],
    queries: [query('Who', { input: z.object({}), output: z.string(), run: ({ tenant }) => tenant ?? 'nobody' })],
    workflows: [Flow, Child],
    listeners: [listener('Hear', { on: Written, handle: ({ meta }) => void heard.push(meta.tenant) })],
    subscriptions: [
      subscription('Copy', {
        on: Written,
        ordered: true,
        command: Note,
        input: ({ event }) => ({ id: event.id, line: `copy ${event.line}` }),
      }),
      subscription('Fail', {
        on: Written,
        handle: ({ event }) => event.line.startsWith('bad') && Promise.reject(reject('bad', 'It is bad.')),
        retry: {
          onFailure: { command: Note, input: ({ event }) => ({ id: event.id, line: `fallback ${event.line}` }) },
        },
      }),
    ],
    timers: [
      timer('Due', {
        of: Account,
        at: ({ state }) => state.due,
        command: Note,
        input: ({ id, meta }) => ({ id, line: `due ${meta.tenant}` }),
      }),
      timer('Renew', {
        of: Organisation,
        at: ({ state }) => state.due,
        handle: ({ meta }) => void heard.push(meta.tenant ?? 'none'),
      }),
    ],
    schedules: [
      schedule('Nightly', {
        cron: '0 3 * * *',
        async handle({ list, dispatch }) {
          for (const { id: tenant } of (await list(Organisation, { list: 'all', by: 'all' })).items)
            await dispatch(Note, { id: 'x', line: `nightly ${tenant}` }, { tenant, key: 'note' });
        },
      }),
    ],
    webhooks: [
      webhook('bank', {
        secret: 's',
        verify: () => true,
        emits: [Heard],
        toEvents: ({ body, emit }) => {
          for (const { tenant, ...data } of body) emit(Heard, data, { tenant });
        },
      }),
    ],
    http: [Open, Write, Join, Flow, Account].map((target) =>
      expose(target, {
        auth: 'jwt',
        allow: () => true,
        ...(target === Flow && { allowStart: () => true, allowCancel: () => true }),
        ...(target === Account && { allowList: () => true }),
      }),
    ),
    ...more,
  });
  const app = defineApp('books', {
    modules: [module],
    ...(hasTenants && { tenant: ({ caller }) => caller.claims?.org }),
  });
  return { app, module, heard, Account, Organisation, Open, Note, Write, Join, Flow, Child };
}

export const from = (org?: string) => ({ caller: { kind: 'jwt', id: 'ann', issuer: 'i', claims: { org } } });
