// Accounts whose entries reach ordered ledgers: by a command, by a plain handler, from the beginning, and many into one.
import { deepEqual, ok } from 'node:assert/strict';
import { aggregate, command, defineApp, defineModule, event, reject, subscription, timer } from 'eventspine';
import * as z from 'zod';
import { HARMLESS_FAULTS } from '../../../lib/testing/simulation/order-referee.js';
import { simulateOn } from '../../../lib/testing/simulation/simulate.js';
import { withDeathsExplained } from './explained.js';

const entry = z.object({ account: z.string(), n: z.number(), note: z.string() });
const KINDS = ['Deposited', 'Withdrawn', 'Renamed'].map((name) => event(`bank.v1.${name}`, entry));
const [Deposited, Withdrawn] = KINDS;

const Account = aggregate('Account', z.object({ n: z.number() }));
const Post = command('Post', {
  upserts: Account,
  input: z.object({ account: z.string(), kinds: z.array(z.number()), note: z.string() }),
  id: ({ input }) => input.account,
  emits: KINDS,
  handle({ input: { account, kinds, note }, state, emit }) {
    let n = state?.n ?? 0;
    for (const kind of kinds) emit(KINDS[kind], { account, n: ++n, note });
    return { n };
  },
});

const Ledger = aggregate('Ledger', z.object({ lines: z.array(z.string()), closes: z.string().optional() }));
const Append = command('Append', {
  upserts: Ledger,
  input: entry.extend({ ledger: z.string() }),
  id: ({ input }) => input.ledger,
  guard: ({ input }) => input.note !== 'skip',
  handle({ input: { account, n, note, ledger }, state }) {
    if (note === 'refuse' && ledger.startsWith('strict')) throw reject('refused', 'This one stays dead.');
    const closes = ledger === 'all' ? `2030-01-01T00:0${2 + (n % 2)}:00Z` : undefined;
    return { lines: [...(state?.lines ?? []), `${account} ${n}`], closes };
  },
});
const Close = command('Close', {
  updates: Ledger,
  input: z.object({ id: z.string() }),
  id: ({ input }) => input.id,
  handle: ({ state }) => ({ lines: state.lines }),
});

const retry = { maxAttempts: 2, delay: '1s' } as const;
const into = (ledger: (account: string) => string) => ({
  ordered: true,
  retry,
  command: Append,
  input: ({ event }) => ({ ...event, ledger: ledger(event.account) }),
});
const books = defineModule('books', {
  commands: [Append, Close],
  subscriptions: [
    subscription('Strict', { on: [Deposited, Withdrawn], ...into((account) => `strict ${account}`) }),
    subscription('Replay', { on: 'bank.*', from: 'beginning', ...into(() => 'all') }),
    subscription('Notify', { on: KINDS, ordered: true, retry, handle: () => undefined }),
  ],
  timers: [
    timer('Closing', { of: Ledger, at: ({ state }) => state.closes, command: Close, input: ({ id }) => ({ id }) }),
  ],
});
const app = defineApp('bank', { modules: [defineModule('bank', { commands: [Post] }), books] });

async function workload({ dispatch, pick, wait }, isLong: boolean) {
  const caller = async (account: string) => {
    for (let turn = 0; turn < 5; turn++) {
      const kinds = Array.from({ length: pick([1, 1, 2, 4]) }, () => pick([0, 0, 1, 2]));
      const note = pick([...Array(20).fill(''), 'skip', 'skip', account === 'b' ? 'refuse' : '']);
      await dispatch(Post, { account, kinds, note });
      // After 55 days the rows and the events before have expired.
      await wait(isLong && turn === 2 ? '55d' : pick(['0s', '0s', '1s', '90s', '6m']));
    }
  };
  await Promise.all(['a', 'b'].map(caller));
}

const invariants = {
  async 'the ledger that began at the beginning has every entry, once and in order'({ events, read }) {
    const { lines = [] } = (await read(Ledger, 'all'))?.state ?? {};
    for (const account of ['a', 'b']) {
      const own = events().filter(({ data }) => data.account === account && data.note !== 'skip');
      deepEqual(
        lines.filter((line) => line.startsWith(account)),
        own.map(({ data }) => `${account} ${data.n}`),
      );
    }
  },
  async 'no ledger has an entry twice'({ all }) {
    for (const { state } of await all(Ledger)) deepEqual([...new Set(state.lines)], state.lines);
  },
  'only what is refused stays dead': ({ deadLetters }) =>
    ok(deadLetters().every(({ error }) => /^refused/.test(error))),
};

/** A quarter of the seeds lose nothing, and there the referee expects no parked event to need the sweep. */
export const simulateOrder = (seed: number, { judgesByItself = false } = {}) =>
  simulateOn({ faults: seed % 4 === 0 ? HARMLESS_FAULTS : undefined }, app, {
    seed,
    workload: (client) => workload(client, seed % 10 === 7),
    invariants: judgesByItself ? {} : invariants,
  }).then(withDeathsExplained);
