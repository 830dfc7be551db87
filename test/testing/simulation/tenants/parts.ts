// One part for each kind of work. `act` is its share of a tenant's workload, and `lines` are what it must leave in account "x".
import { deepEqual, equal, ok } from 'node:assert/strict';
import {
  aggregate,
  command,
  inbound,
  listener,
  query,
  reject,
  schedule,
  subscription,
  timer,
  useCase,
} from 'eventspine';
import * as z from 'zod';
import { Entered, id, Joined, Line, markOf, note, Padded, Uploaded } from './books.js';
import { WORKFLOW_PARTS } from './workflow-parts.js';

const copy =
  (name: string) =>
  ({ event }) =>
    note(`${name} ${event.line}`, event.mark);

export const PARTS = {
  ...WORKFLOW_PARTS,
  keys({ Account, Note }) {
    const Both = useCase('Both', {
      input: z.object({}),
      async run({ read, step }) {
        await step(Note, note('use case', (await read(Account, 'y')).state.mark));
      },
    });
    const Marks = query('Marks', {
      input: z.object({}),
      output: z.array(z.string()),
      async run({ list, find }) {
        const first = await list(Account, { by: 'g', limit: 1 });
        const second = await list(Account, { by: 'g', cursor: first.cursor });
        const sorted = await list(Account, { list: 'all', by: 'all' });
        return [...first.items, ...second.items, ...sorted.items, await find(Account, { name: 'name x' })].map(
          ({ state }) => state.mark,
        );
      },
    });
    return {
      declares: { useCases: [Both], queries: [Marks] },
      async act({ dispatch, query, mark }) {
        for (const _ of [1, 2]) ok((await dispatch(Note, note('key', mark), { idempotencyKey: 'once' })).ok);
        await dispatch(Both, {});
        deepEqual((await query(Marks, {})).answer, Array(5).fill(mark));
      },
      lines: () => ['key', 'use case'],
    };
  },

  order({ Account, Note, Write }) {
    const Copy = subscription('Copy', {
      on: Entered,
      ordered: true,
      from: 'beginning',
      command: Note,
      input: copy('copy'),
    });
    const wrong = [];
    const Hear = listener('Hear', {
      on: Entered,
      handle: ({ event, meta }) => void (event.mark === markOf(meta.tenant) || wrong.push(meta)),
    });
    return {
      declares: { subscriptions: [Copy], listeners: [Hear] },
      act: ({ dispatch, mark }) => dispatch(Write, { ...note('entry', mark), count: 3 }),
      async lines({ history, state, tenant }) {
        const lines = [1, 2, 3].map((n) => `copy entry ${n}`);
        const copied = (await state(Account, 'x')).lines.filter((line) => line.startsWith('copy'));
        deepEqual(copied, copied.toSorted());
        for (const { data } of (await history(Account, 'x')).events)
          equal(data?.mark ?? markOf(tenant), markOf(tenant));
        deepEqual(wrong, []);
        return lines;
      },
    };
  },

  /** All tenants' events are one aggregate's, and go into one aggregate. */
  shared({ Note, Organisation, Join }) {
    const Tally = aggregate('Tally', z.object({ marks: z.array(z.string()) }), { shared: true });
    const Count = command('Count', {
      upserts: Tally,
      input: Line,
      id: () => 'all',
      handle: ({ state, tenant }) => ({ marks: [...(state?.marks ?? []), markOf(tenant)] }),
    });
    // The answer of `Join` has a version, which counts the others' commits too.
    const Enrol = useCase('Enrol', { input: Line, run: async ({ input, step }) => void (await step(Join, input)) });
    const common = { on: Joined, ordered: true, from: 'beginning' } as const;
    return {
      declares: {
        commands: [Count],
        useCases: [Enrol],
        subscriptions: [
          subscription('Total', { ...common, command: Count, input: ({ event }) => event }),
          subscription('Greet', { ...common, command: Note, input: copy('greet') }),
        ],
        timers: [timer('Renew', { of: Organisation, at: ({ state }) => state.due, handle: () => undefined })],
      },
      act: ({ dispatch, mark }) => dispatch(Enrol, { id: 'club', line: 'joined', mark }),
      async lines({ state, tenant }) {
        equal((await state(Tally, 'all')).marks.filter((mark) => mark === markOf(tenant)).length, 1);
        return ['greet joined'];
      },
    };
  },

  large({ Account, Note, Write }) {
    const Fail = subscription('Fail', {
      on: Padded,
      rateLimit: { count: 1, per: '10s' },
      async handle({ event, read, dispatch }) {
        equal(event.padding.length, 70_000);
        await dispatch(Note, note('handled', (await read(Account, 'y')).state.mark), { key: 'note' });
        throw reject('bad', 'It is left to the fallback.');
      },
      retry: { onFailure: { command: Note, input: copy('fallback') } },
    });
    return {
      declares: { subscriptions: [Fail] },
      act: ({ dispatch, mark }) => dispatch(Write, { ...note('large', mark), count: 1, padding: '-'.repeat(70_000) }),
      lines: () => ['fallback large 1'],
      // Faults may use up its attempts.
      mayLeave: ['handled'],
    };
  },

  timers({ Account, Note }) {
    const Remind = command('Remind', {
      updates: Account,
      input: z.object({ id: z.string() }),
      id,
      handle: ({ state, now }) => ({ ...state, due: new Date(now.getTime() + 90_000).toISOString() }),
    });
    const Due = timer('Due', {
      of: Account,
      at: ({ state }) => state.due,
      command: Note,
      input: ({ state }) => note('due', state.mark),
    });
    return {
      declares: { commands: [Remind], timers: [Due] },
      act: ({ dispatch }) => dispatch(Remind, { id: 'y' }),
      lines: () => ['due'],
    };
  },

  inbound({ Note }) {
    const Uploads = inbound('Uploads', {
      pattern: { source: ['aws.s3'] },
      emits: [Uploaded],
      toEvents: ({ event: { detail }, emit }) => emit(Uploaded, detail.data, { tenant: detail.tenant }),
    });
    const File = subscription('File', { on: Uploaded, command: Note, input: copy('file') });
    return {
      declares: { inbound: [Uploads], subscriptions: [File] },
      act: ({ deliverInbound, tenant, mark }) =>
        deliverInbound('Uploads', { detail: { tenant, data: note('upload', mark) } }),
      lines: () => ['file upload'],
    };
  },

  schedules({ Account, Organisation, Join }) {
    const Visit = command('Visit', {
      updates: Account,
      input: z.object({ mark: z.string() }),
      id: () => 'y',
      handle: ({ input, state }) => ({ ...state, lines: [`visit, ${input.mark}`] }),
    });
    const Round = schedule('Round', {
      cron: '2 0 * * *',
      async handle({ list, dispatch }) {
        for (const { id: tenant } of (await list(Organisation, { list: 'all', by: 'all' })).items)
          if (tenant !== 'club') await dispatch(Visit, { mark: markOf(tenant) }, { tenant, key: 'visit' });
      },
    });
    return {
      declares: { commands: [Visit], schedules: [Round] },
      async act({ dispatch, wait, tenant, mark }) {
        await dispatch(Join, { id: tenant, line: 'member', mark });
        await wait('3m');
      },
      lines: () => [],
    };
  },

  /** The scenario deploys the list and the unique value over code that has neither. */
  indexing({ Account }) {
    return {
      declares: {},
      act: () => undefined,
      async lines({ find, tenant }) {
        equal((await find(Account, { name: 'name x' })).state.mark, markOf(tenant));
        return [];
      },
    };
  },
};
