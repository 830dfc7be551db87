// Steps that share a transaction behave as if each had committed alone.
import { aggregate, command, defineModule, timer, useCase, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { Noted, Started } from './flows.js';

const State = z.object({ group: z.string().optional(), name: z.string().optional(), at: z.string().optional() });
const Thing = aggregate('Thing', State, {
  lists: { byGroup: { by: ({ state }) => state.group } },
  unique: { name: ({ state }) => state.name },
});
const ofThing = { input: State.extend({ id: z.string(), emits: z.boolean().optional() }), id: ({ input }) => input.id };
const Put = command('Put', {
  ...ofThing,
  upserts: Thing,
  emits: [Noted],
  handle({ input: { id, emits, ...state }, emit }) {
    if (emits) emit(Noted, { id });
    return state;
  },
});
const Remove = command('Remove', { ...ofThing, deletes: Thing });
const Members = useCase('Members', {
  input: z.object({}),
  run: ({ list }) =>
    list(Thing, { list: 'byGroup', by: 'g' }).then(
      ({ items }) => items.map(({ id }) => id),
      () => 'caught',
    ),
});
const PAST = '2029-01-01T00:00:00Z';

/** What the steps answer and leave behind, with or without a commit between each two of them. */
async function play(steps, areApart: boolean) {
  const fired = [];
  const Flow = workflow('Flow', {
    on: Started,
    id: () => 'r',
    async run({ step, call }) {
      const answers = [];
      for (const [at, [operation, input]] of steps.entries()) {
        answers.push(await step(`${at}`, operation, input).catch(({ code }) => code));
        if (areApart) await call(`after ${at}`, () => undefined);
      }
      return answers;
    },
  });
  const Ring = timer('Ring', { of: Thing, at: ({ state }) => state.at, handle: ({ id }) => void fired.push(id) });
  const app = createTestApp(
    defineModule('flows', { commands: [Put, Remove], useCases: [Members], workflows: [Flow], timers: [Ring] }),
  );
  await app.dispatch(Put, { id: 'old', group: 'g', name: 'old', at: PAST });
  await app.settle();
  await app.deliver(Started, {});
  await app.advance('1h');
  const events = app.events(Noted).map(({ meta }) => [meta.aggregateVersion, meta.sequence]);
  const { items } = await app.list(Thing, { list: 'byGroup', by: 'g' });
  const owner = await app.find(Thing, { name: 'old' });
  return { run: await app.runOf(Flow, 'r'), things: await app.all(Thing), events, fired, items, owner };
}

it.for([
  [
    'versions',
    [
      [Put, { id: 'a', emits: true }],
      [Put, { id: 'a', emits: true }],
      [Put, { id: 'a' }],
      [Put, { id: 'a', group: 'g' }],
    ],
  ],
  [
    'a list',
    [
      [Put, { id: 'a', group: 'g' }],
      [Members, {}],
      [Remove, { id: 'old' }],
      [Members, {}],
    ],
  ],
  [
    'an entry that leaves and returns',
    [
      [Put, { id: 'old' }],
      [Put, { id: 'old', group: 'g' }],
    ],
  ],
  [
    'a timer that is cleared and set again',
    [
      [Put, { id: 'old' }],
      [Put, { id: 'old', at: PAST }],
    ],
  ],
  [
    'a unique value',
    [
      [Put, { id: 'a', name: 'old' }],
      [Remove, { id: 'old' }],
      [Put, { id: 'a', name: 'old' }],
      [Put, { id: 'b', name: 'old' }],
    ],
  ],
  [
    'a delete and a new start',
    [
      [Put, { id: 'a' }],
      [Remove, { id: 'a' }],
      [Put, { id: 'a', emits: true }],
    ],
  ],
])('is invisible to %s', async ([, steps]) => {
  const apart = await play(steps, true);
  expect(apart.run.status).toBe('completed');
  expect(await play(steps, false)).toEqual(apart);
});
