// Three tenants with the same ids and keys, in an app that has some kinds of work, which the seed picks.
import { deepEqual, ok } from 'node:assert/strict';
import { defineApp, defineModule } from 'eventspine';
import { SeededRandom } from '../../../../lib/testing/memory/seeded-random.js';
import { simulateOn } from '../../../../lib/testing/simulation/simulate.js';
import { withDeathsExplained } from '../explained.js';
import { declareBooks, markOf } from './books.js';
import { PARTS } from './parts.js';

/** Each begins with another, and two have what would separate the parts of a key. */
const TENANTS = ['a', 'a/x', 'a#x@é'];

/** The indexer's tasks cannot run while the code is rolled back. */
const ROLLED_BACK = /^This code does not declare version/;

function declare(names: readonly string[], isIndexed: boolean) {
  const books = declareBooks(isIndexed);
  const parts = names.map((name) => PARTS[name](books));
  const declared = { commands: [books.Open, books.Note, books.Write, books.Join] };
  for (const [kind, more] of parts.flatMap(({ declares }) => Object.entries(declares)))
    declared[kind] = [...(declared[kind] ?? []), ...more];
  const app = defineApp('books', { modules: [defineModule('books', declared)], tenant: () => undefined });
  return { ...books, app, parts };
}

/** Each part has its turn, and every third seed has a second one beside it. */
function partsOf(seed: number): string[] {
  const [names, chance] = [Object.keys(PARTS), new SeededRandom(`parts ${seed}`)];
  const [first, second] = [names[seed % names.length], chance.pick(names)];
  // Two parts read lists that the code from before the deploy does not have.
  const isClash =
    [first, second].includes('indexing') && [first, second].some((name) => ['each', 'keys'].includes(name));
  return chance.odds(1 / 3) && first !== second && !isClash ? [first, second] : [first];
}

export function simulateTenants(seed: number, names = partsOf(seed), harness = {}) {
  const { app, parts, Account, Open } = declare(names, true);
  const before = names.includes('indexing') ? declare(names, false).app : undefined;
  return simulateOn({ before, ...harness }, app, {
    seed,
    tenants: TENANTS,
    largeEvents: true,
    async workload(client) {
      const mark = markOf(client.tenant);
      for (const id of ['x', 'y']) {
        // A new unique value is checked only once its index has been built.
        while ((await client.dispatch(Open, { id, mark })).code === 'index_building') await client.wait('1m');
      }
      await Promise.all(parts.map(({ act }) => act({ ...client, mark })));
    },
    invariants: {
      'nothing stays dead': ({ deadLetters }) => deepEqual(deadLetters(), []),
      async 'the accounts have the lines of this tenant, once, and no other'(inspector) {
        const mark = markOf(inspector.tenant);
        const accounts = await inspector.all(Account);
        deepEqual(
          accounts.map(({ state }) => state.mark),
          [mark, mark],
        );
        for (const line of accounts.flatMap(({ state }) => state.lines)) ok(line.endsWith(mark), line);
        const found = accounts[0].state.lines.map((line) => line.split(', ')[0]);
        const wanted = (await Promise.all(parts.map(({ lines }) => lines(inspector)))).flat();
        const allowed = parts.flatMap(({ mayLeave = [] }) => mayLeave).filter((line) => found.includes(line));
        deepEqual(found.sort(), [...new Set([...wanted, ...allowed])].sort());
      },
    },
  }).then((report) => withDeathsExplained(report, ROLLED_BACK));
}
