// An app that gains a list, a unique value and a timer while it is being written to, loses them, and gains them again.
import { deepEqual, equal, ok } from 'node:assert/strict';
import { aggregate, command, defineApp, defineModule, event, query, subscription, timer, useCase } from 'eventspine';
import * as z from 'zod';
import { simulateOn } from '../../../lib/testing/simulation/simulate.js';
import { withDeathsExplained } from './explained.js';

const fields = z.object({
  team: z.string(),
  rank: z.number(),
  name: z.string().optional(),
  due: z.string().optional(),
});
const Asked = event('club.v1.Asked', z.object({ id: z.string(), name: z.string() }));
const Count = aggregate('Count', z.object({ count: z.number() }));

function declare(isIndexed: boolean) {
  const Member = aggregate(
    'Member',
    fields,
    isIndexed
      ? {
          lists: { byTeam: { by: ({ state }) => state.team, sort: ({ state }) => state.rank } },
          unique: { name: ({ state }) => state.name },
        }
      : {},
  );
  const id = ({ input }) => input.id;
  const Put = command('Put', {
    upserts: Member,
    input: fields.extend({ id: z.string(), seconds: z.number().optional() }),
    id,
    handle: ({ id, input: { team, rank, name, seconds }, state, now }) => ({
      team,
      rank,
      // The older code has no unique value, so it keeps names apart by itself. The id alone would not, after a swap.
      name: name === 'same' ? state?.name : isIndexed || !name ? name : `${name} of ${id} at ${now.getTime()}`,
      due: seconds === undefined ? state?.due : new Date(now.getTime() + seconds * 1000).toISOString(),
    }),
  });
  const Drop = command('Drop', { deletes: Member, input: z.object({ id: z.string() }), id });
  const Swap = useCase('Swap', {
    input: z.object({ ids: z.array(z.string()) }),
    async run({ input: { ids }, read, step }) {
      const [one, other] = await Promise.all(ids.map((each) => read(Member, each)));
      if (!isIndexed || !one || !other) return;
      await step(Put, { id: one.id, team: one.state.team, rank: one.state.rank, name: other.state.name });
      await step(Put, { id: other.id, team: other.state.team, rank: other.state.rank, name: one.state.name });
    },
  });
  const Tally = command('Tally', {
    upserts: Count,
    input: z.object({ id: z.string() }),
    id,
    handle: ({ state }) => ({ count: (state?.count ?? 0) + 1 }),
  });
  const Ask = command('Ask', {
    creates: aggregate('Request', Asked.schema),
    input: Asked.schema,
    emits: [Asked],
    handle({ input, emit }) {
      emit(Asked, input);
      return input;
    },
  });
  const Team = query('Team', {
    input: z.object({ team: z.string() }),
    output: z.array(z.string()).nullable(),
    async run({ input, list }) {
      if (!isIndexed) return null;
      const ids = [];
      let cursor: string | undefined;
      do {
        const page = await list(Member, { list: 'byTeam', by: input.team, limit: 3, cursor });
        ids.push(...page.items.map((item) => item.id));
        cursor = page.cursor;
      } while (cursor);
      return ids;
    },
  });
  const Join = subscription('Join', {
    on: Asked,
    command: Put,
    input: ({ event }) => ({ ...event, team: 'guests', rank: 0 }),
  });
  const Due = timer('Due', {
    of: Member,
    at: ({ state }) => state.due,
    command: Tally,
    input: ({ id, state }) => ({ id: `${id} ${state.due}` }),
  });
  const club = defineModule('club', {
    commands: [Put, Drop, Tally, Ask],
    useCases: [Swap],
    queries: [Team],
    subscriptions: [Join],
    timers: isIndexed ? [Due] : [],
  });
  return { app: defineApp('club', { modules: [club] }), Member, Put, Drop, Swap, Ask, Team };
}

const before = declare(false).app;
const { app, Member, Put, Drop, Swap, Ask, Team } = declare(true);

async function workload({ dispatch, query, pick, wait }) {
  // Each caller writes to a team of its own, and so knows what a list of it must hold.
  const caller = async (team: string) => {
    const ranks = new Map<string, number>();
    const ids = ['a', 'b', 'c', 'd'].map((letter) => team + letter);
    for (let turn = 0; turn < 10; turn++) {
      const [id, rank, action] = [
        pick(ids),
        pick([-1.5, 0, 2, 10]),
        pick(['put', 'put', 'put', 'put', 'drop', 'swap', 'ask']),
      ];
      const [name, seconds] = [pick(['ann', 'bob', 'same', 'same', undefined]), pick([-5, 90, 900, undefined])];
      if (action === 'put' && (await dispatch(Put, { id, team, rank, name, seconds })).ok) ranks.set(id, rank);
      if (action === 'drop' && (await dispatch(Drop, { id })).ok) ranks.delete(id);
      if (action === 'swap') await dispatch(Swap, { ids: [id, pick(ids)] });
      if (action === 'ask') await dispatch(Ask, { id: `${id}${turn}`, name: `guest ${id}${turn}` });
      const read = await query(Team, { team });
      const expected = [...ranks].sort(([a, low], [b, high]) => low - high || (a < b ? -1 : 1)).map(([each]) => each);
      // A rollback's older code can write while a read of the newer is under way, but never to this caller's own team.
      if (read.ok) deepEqual(read.answer ?? expected, expected, `the list of ${team} is partial`);
      else equal(read.code, 'index_building', read.message);
      await wait(pick(['0s', '1s', '40s', '2m', '4m']));
    }
  };
  await Promise.all(['x', 'y'].map(caller));
}

const invariants = {
  async 'each timer that stayed set has fired, and none twice'({ all }) {
    const counts = new Map((await all(Count)).map(({ id, state }) => [id, state.count]));
    for (const count of counts.values()) equal(count, 1);
    for (const { id, state } of await all(Member))
      ok(!state.due || counts.has(`${id} ${state.due}`), `${id} never fired`);
  },
  async 'each guest has joined'({ events, read }) {
    for (const { data } of events(Asked)) equal((await read(Member, data.id))?.state.team, 'guests');
  },
  'nothing stays dead': ({ deadLetters }) => deepEqual(deadLetters(), []),
};

export const simulateIndexing = (seed: number, harness = {}) =>
  simulateOn({ before, ...harness }, app, { seed, workload, invariants }).then(withDeathsExplained);
