// Makes a workflow from a seed, and runs it under faults, cancels, and deploys that raise its version and roll it back. Each
// effect has an undo, and the books must show all of a completed run's effects once, and nothing of any other run's.
// test/oracle has the programs that use all of ordinary promise code.
import { deepEqual, ok } from 'node:assert/strict';
import {
  aggregate,
  command,
  correlate,
  defineApp,
  defineModule,
  event,
  isRefusal,
  reject,
  retryLater,
  workflow,
} from 'eventspine';
import * as z from 'zod';
import { SeededRandom } from '../../../lib/testing/memory/seeded-random.js';
import { simulateOn } from '../../../lib/testing/simulation/simulate.js';
import { withDeathsExplained } from './explained.js';

const Letter = z.object({ run: z.string(), reply: z.string().optional() });
const Started = event('books.v1.Started', Letter);
const Replied = event('books.v1.Replied', Letter);
const Book = aggregate('Book', z.object({ counts: z.record(z.string(), z.int()) }));
const Item = aggregate('Item', z.object({}), { lists: { all: { by: () => 'all' } } });

const Post = command('Post', {
  upserts: Book,
  input: z.object({ run: z.string(), line: z.string(), refuse: z.boolean().optional() }),
  id: ({ input }) => input.run,
  guard: ({ input }) => !input.refuse || reject('no', 'It is refused.'),
  handle: ({ input: { line }, state }) => ({ counts: { ...state?.counts, [line]: (state?.counts[line] ?? 0) + 1 } }),
});
const AddItem = command('AddItem', { creates: Item, input: z.object({}), handle: () => ({}) });
const Send = command('Send', {
  creates: aggregate('Letter', Letter),
  input: Letter,
  emits: [Started, Replied],
  handle({ input, emit }) {
    emit(input.reply ? Replied : Started, input);
    return input;
  },
});

const LEAVES = ['step', 'step', 'call', 'call', 'flaky call', 'sleep', 'each', 'caught step', 'caught call'];
const [RUNS, ITEMS] = [['a', 'b'], 2];

/** A wait must be alone, so only the outermost sequence has any. */
function programOf(chance: SeededRandom) {
  let names = 0;
  const node = (depth: number) => {
    const name = `n${++names}`;
    if (chance.odds(0.04)) return { name, kind: chance.pick(['failing step', 'failing call']) };
    if (depth === 0 && chance.odds(0.2)) return { name, kind: 'wait' };
    if (depth > 1 || !chance.odds(0.35)) return { name, kind: chance.pick(LEAVES) };
    return { name, kind: depth === 0 ? 'parallel' : 'sequence', nodes: some(depth + 1, chance.pick([2, 3])) };
  };
  const some = (depth: number, length: number) => Array.from({ length }, () => node(depth));
  return some(0, chance.pick([2, 3, 5]));
}

/** The period is longer than slots are given ahead, so that calls wait in both kinds of line. */
const LIMITED = { concurrency: { limit: 2, key: 'calls' }, rateLimit: { count: 2, per: '2m', key: 'calls' } } as const;

const leavesOf = (nodes) => nodes.flatMap((node) => (node.nodes ? leavesOf(node.nodes) : [node]));

/** @param outside the lines that calls have posted, by idempotency key */
function declare(program, version: number, outside: Map<string, string>) {
  const tries = new Map<string, number>();
  async function perform({ name, kind, nodes }, tools) {
    const { id: run, step, call, undo } = tools;
    const post = (line, refuse?) => step(line, Post, { run, line, refuse });
    const send =
      (line) =>
      ({ idempotencyKey }) => {
        tries.set(idempotencyKey, (tries.get(idempotencyKey) ?? 0) + 1);
        if (kind === 'flaky call' && tries.get(idempotencyKey) === 1) throw new Error('down');
        if (kind === 'flaky call' && tries.get(idempotencyKey) === 2) throw retryLater('busy', { after: '30s' });
        outside.set(idempotencyKey, `${run} ${line}`);
      };
    const swallow = (error) => ok(kind.startsWith('caught') && isRefusal(error, 'no'), error);
    if (kind === 'parallel') return Promise.all(nodes.map((node) => perform(node, tools)));
    if (kind === 'sequence') for (const node of nodes) await perform(node, tools);
    else if (kind === 'sleep') await tools.sleep(name, '40s');
    else if (kind === 'wait') {
      const got = await tools.waitFor(name, Replied, { timeout: '2m' });
      if (got) await post(`took ${got.event.reply}`);
    } else if (kind === 'each') {
      await tools.each(
        name,
        Item,
        { list: 'all', by: 'all' },
        ({ item, dispatch }) => dispatch(Post, { run, line: `item ${name} ${item.id}` }),
        { concurrency: { limit: 2, key: 'items' } },
      );
    } else if (kind === 'step') {
      await post(`do ${name}`);
      undo(() => post(`undo ${name}`));
    } else if (kind === 'call' || kind === 'flaky call') {
      await call(name, send(`do ${name}`), name.endsWith('1') ? LIMITED : {});
      undo(() => call(`undo ${name}`, send(`undo ${name}`)));
    } else {
      const refused = kind.endsWith('step')
        ? post(`never ${name}`, true)
        : call(name, () => reject('no', 'It is refused.'));
      await (kind.startsWith('caught') ? refused.catch(swallow) : refused);
    }
  }
  const Flow = workflow('Flow', {
    on: Started,
    id: ({ event }) => event.run,
    awaits: [
      correlate(Replied, ({ event }) => event.run, {
        untaken: { command: Post, input: ({ event }) => ({ run: event.run, line: `untaken ${event.reply}` }) },
      }),
    ],
    version,
    async run(tools) {
      // The deploy puts a step in front of all others, which lies behind the runs of version 1.
      const added = tools.version > 1 ? [{ name: 'added', kind: 'step' }] : [];
      for (const node of [...added, ...program]) await perform(node, tools);
      return tools.version;
    },
  });
  const books = defineModule('books', { commands: [Post, AddItem, Send], workflows: [Flow] });
  return { app: defineApp('books', { modules: [books] }), Flow };
}

export async function simulateRandomWorkflow(seed: number) {
  const program = programOf(new SeededRandom(`program ${seed}`));
  const leaves = leavesOf(program);
  const outside = new Map<string, string>();
  const { app, Flow } = declare(program, 2, outside);

  async function checkBooks({ runOf, read }, run: string) {
    const { status, result } = await runOf(Flow, run);
    const fails = leaves.some(({ kind }) => kind.startsWith('failing'));
    ok([fails ? 'failed' : 'completed', 'cancelled'].includes(status), `${run} is ${status}`);
    const counts = Object.entries((await read(Book, run))?.state.counts ?? {});
    const sent = [...outside.values()].filter((line) => line.startsWith(`${run} `)).map((line) => line.slice(2));
    const lines = [...counts.flatMap(([line, count]) => Array(count).fill(line)), ...sent];
    const named = (verb: string) =>
      lines
        .filter((line) => line.startsWith(`${verb} `))
        .map((line) => line.slice(verb.length + 1))
        .sort();
    deepEqual(lines, [...new Set(lines)], `${run} did something twice`);
    deepEqual(named('never'), [], `${run} kept a refused step`);
    const replies = [...named('took'), ...named('untaken')].sort();
    deepEqual(replies, [...new Set(replies)], `${run} took an event and gave it up`);
    if (status !== 'completed') return deepEqual(named('undo'), named('do'), `${run} is not undone`);
    const effects = leaves.filter(({ kind }) => ['step', 'call', 'flaky call'].includes(kind)).map(({ name }) => name);
    deepEqual(
      [named('do'), named('undo')],
      [[...effects, ...(result > 1 ? ['added'] : [])].sort(), []],
      `${run} is not whole`,
    );
    deepEqual(
      [replies, named('item').length],
      [['1', '2'], ITEMS * leaves.filter(({ kind }) => kind === 'each').length],
    );
  }

  const report = await simulateOn({ before: declare(program, 1, outside).app }, app, {
    seed,
    async workload({ dispatch, wait, pick }) {
      for (let count = 0; count < ITEMS; count++) await dispatch(AddItem, {});
      const letters = RUNS.flatMap((run) => [{ run }, { run }, { run, reply: '1' }, { run, reply: '2' }]);
      await Promise.all(
        letters.map((letter) => wait(pick(['0s', '30s', '3m', '8m'])).then(() => dispatch(Send, letter))),
      );
    },
    invariants: {
      'each run is whole or undone': async (inspector) =>
        void (await Promise.all(RUNS.map((run) => checkBooks(inspector, run)))),
      'nothing stays dead': ({ deadLetters }) => deepEqual(deadLetters(), []),
    },
  });
  // Faults can leave a flaky call with no attempt but the one that fails.
  return withDeathsExplained(report, /^down$/);
}
