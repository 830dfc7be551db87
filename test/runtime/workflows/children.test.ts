import { isRefusal, reject, workflow } from 'eventspine';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { skip, stuckUndo } from '../../../lib/operator/run-skip.js';
import { journalIn, runRef } from '../../../lib/runtime/state/journal.js';
import { startRun } from '../../../lib/runtime/workflows/start-request.js';
import { startVirtual } from '../../support/virtual.js';
import { family, waiting } from './family.js';
import { Replied, Started, slow } from './flows.js';

const ids = (count: number) => Array.from({ length: count }, (_, at) => `c${at}`);
const codeOf = (promise) => promise.catch((error) => (isRefusal(error) ? error.code : Promise.reject(error)));

it('gives a parent the results of its children, whatever their size', async () => {
  const large = 'é'.repeat(150_000);
  const flow = family(async ({ kid }) => {
    const [small, none, whole] = await Promise.all([kid('a', { n: 1 }), kid('b'), kid('c', large)]);
    return [small, none === undefined, whole === large];
  });
  expect((await flow.start()).result).toEqual([{ n: 1 }, true, true]);
  flow.app.expectHandled();
});

it("throws a child's refusal into its parent, once the child has undone its work", async () => {
  const flow = family(
    async ({ kid, note }) => note(await codeOf(kid('a'))),
    async ({ note, undo }) => {
      undo(() => note('undone'));
      throw reject('sold_out', 'None is left.');
    },
  );
  await flow.start();
  expect(await flow.lines()).toEqual(['undone', 'sold_out']);
});

it('refuses a child whose id is taken, also by a sibling in the same commit', async () => {
  const flow = family(({ child }) =>
    Promise.all(['old', 'new', 'new'].map((id, at) => codeOf(child(`${at}`, flow.Child, { id, value: at })))),
  );
  await flow.app.start(flow.Child, { id: 'old' });
  expect((await flow.start()).result).toEqual(['already_exists', 1, 'already_exists']);
});

it('gives a child the events that came before it started', async () => {
  const flow = family(({ kid }) => kid('a'), waiting);
  await flow.reply('a');
  expect((await flow.start()).result).toBe('a');
});

it.for([
  ['its input does not fit', (flow) => [flow.Child, { id: 1 }], /The input of Child is wrong: id/],
  [
    'an event starts it',
    () => [workflow('Other', { on: Started, id: () => 'x', run: async () => 1 }), {}],
    /started by an event/,
  ],
  [
    'it is of no module',
    () => [workflow('Other', { input: z.object({}), run: async () => 1 }), {}],
    /no workflow of the module/,
  ],
])('halts the parent of a child if %s, and keeps the children before it', async ([, argsOf, error]) => {
  const flow = family(async ({ kid, child }) => [await kid('a'), await child('bad', ...argsOf(flow)).catch(() => 0)]);
  expect((await flow.start()).status).toBe('running');
  expect([flow.dead(), await flow.statuses('a')]).toEqual([[expect.stringMatching(error)], ['completed']]);
});

it('nests children 16 deep, and halts the one that would go further', async () => {
  const down = ({ kid, input: { value } }) => (value === 0 ? 'bottom' : kid(`level ${value}`, value - 1));
  expect((await family(down, down).start(16)).result).toBe('bottom');
  const flow = family(down, down);
  await flow.start(17);
  expect(flow.dead()).toEqual([expect.stringMatching(/^nested_too_deep: Child "level 2" cannot start "level 1"/)]);
  expect((await flow.app.cancel(flow.Parent, 'p')).status).toBe('cancelled');
});

it.for(['cancel', 'terminate'])('refuses in its parent a child that an operator has told to %s', async (how) => {
  const flow = family(({ kid }) => codeOf(kid('a')), waiting);
  await flow.start();
  await flow.app[how](flow.Child, 'a');
  expect((await flow.run()).result).toBe(how === 'cancel' ? 'child_cancelled' : 'child_terminated');
});

describe('a parent that ends', () => {
  it('by a cancel has its open children undone before its own undos, and throws nothing into its code', async () => {
    const flow = family(async ({ kid, note, undo }) => {
      undo(() => note('undid p'));
      await Promise.all(['a', 'b'].map((id) => kid(id).catch(() => undo(() => note('caught')))));
    }, waiting);
    await flow.start();
    await flow.reply('a');
    expect((await flow.app.cancel(flow.Parent, 'p')).status).toBe('cancelled');
    expect(await flow.statuses('a', 'b')).toEqual(['completed', 'cancelled']);
    expect(await flow.lines()).toEqual(['did a', 'did b', 'undid b', 'undid p']);
  });

  it('can register an undo for a child that completes meanwhile', async () => {
    const call = slow();
    const flow = family(
      async ({ kid, note, undo }) => {
        await kid('a');
        undo(() => note('took back a'));
      },
      // It has returned, and only waits for the call that lost the race.
      (tools) => Promise.race([tools.call('slow', call), tools.sleep('short', '1s')]),
    );
    await flow.start();
    await flow.app.advance('2s');
    expect((await flow.app.cancel(flow.Parent, 'p')).status).toBe('undoing');
    await flow.app.advance('2m');
    expect([(await flow.run()).status, await flow.lines()]).toEqual(['cancelled', ['took back a']]);
  });

  it('counts in its progress a child that completes meanwhile', async () => {
    const call = slow();
    const flow = family(
      async ({ kid, progress }) => {
        progress(0);
        await kid('a');
        progress(1);
      },
      (tools) => Promise.race([tools.call('slow', call), tools.sleep('short', '1s')]),
    );
    await flow.start();
    await flow.app.advance('2s');
    await flow.app.cancel(flow.Parent, 'p');
    await flow.app.advance('2m');
    expect(await flow.run()).toEqual({ id: 'p', status: 'cancelled', progress: 1 });
  });

  it('by returning cancels the losers of a race, begun or not', async () => {
    const flow = family(
      ({ kid, sleep, note }) =>
        Promise.race([kid('a'), sleep('s', '1m')]).then(() => Promise.race([note('first'), kid('b')])),
      waiting,
    );
    await flow.start();
    await flow.app.advance('1m');
    expect([(await flow.run()).status, await flow.statuses('a', 'b')]).toEqual(['completed', ['cancelled', undefined]]);
    flow.app.expectHandled();
  });

  it('says so if it has thereby cancelled children that nothing awaited', async () => {
    const flow = family(async ({ kid }) => void ['a'].map(async (id) => [await kid(id)]), waiting);
    await flow.start();
    expect(flow.dead()).toEqual([expect.stringMatching(/after_return.*The child "a" was cancelled/)]);
  });

  it('by a refusal cancels more children than one commit holds', async () => {
    const flow = family(
      ({ kid, sleep }) =>
        Promise.all([
          ...ids(250).map((id) => kid(id)),
          sleep('s', '1m').then(() => Promise.reject(reject('no', 'No.'))),
        ]),
      ({ waitFor }) => waitFor('reply', Replied),
    );
    await flow.start();
    await flow.app.advance('1m');
    expect([(await flow.run()).status, new Set(await flow.statuses(...ids(250)))]).toEqual([
      'failed',
      new Set(['cancelled']),
    ]);
  });

  it('by terminate terminates its children and theirs, and runs no undo', async () => {
    const flow = family(
      ({ kid }) => Promise.all(ids(120).map((id) => kid(id))),
      (tools) => (tools.id === 'c119' ? tools.kid('grandchild') : waiting(tools)),
    );
    await flow.start();
    await flow.app.terminate(flow.Parent, 'p');
    expect(new Set(await flow.statuses(...ids(120), 'grandchild'))).toEqual(new Set(['terminated']));
    expect((await flow.lines()).filter((line) => line.startsWith('undid'))).toEqual([]);
    flow.app.expectHandled();
  });
});

it('closes the dead answers to a child that its parent terminates, also more than one commit holds', async () => {
  const flow = family(
    ({ kid }) => kid('middle'),
    async ({ id, kid, undo }) => {
      if (id === 'middle') undo(() => Promise.all(ids(110).map((one) => kid(one))));
      throw reject('no', 'No.');
    },
  );
  await flow.start();
  expect(flow.dead()).toHaveLength(110);
  await flow.app.terminate(flow.Parent, 'p');
  expect([await flow.statuses('middle'), flow.dead().length]).toEqual([['terminated'], 0]);
});

describe('under many answers at once', () => {
  async function crowd(count: number) {
    let replays = 0;
    const { module, Parent } = family(async ({ kid, progress }) => {
      replays++;
      let done = 0;
      await Promise.all(ids(count).map((id) => kid(id).then(() => progress(++done))));
      return done;
    });
    const flow = startVirtual(module, [Replied], { processes: 3 });
    const cause = { correlationId: 'c', causationId: undefined, hops: 0 };
    const caller = { kind: 'system', id: 'test' };
    await flow.run(
      startRun(flow.runtime, { module, operation: Parent, input: { id: 'p' }, caller, cause, deadline: Infinity }),
    );
    let refused = 0;
    flow.faults.commit = async (forward) => {
      const reply = await forward();
      if (reply.kind === 'refused') refused++;
      return reply;
    };
    await flow.drain(2000);

    return { replays, refused, journal: journalIn(flow.store.aggregateAt(runRef(flow.ref, 'p'))) };
  }

  it('a conflict costs no replay from the top', async () => {
    const { replays, refused, journal } = await crowd(400);
    expect([journal.ending, journal.progress]).toEqual([{ status: 'completed', result: 400 }, 400]);
    expect(refused).toBeGreaterThan(100);
    expect(replays).toBeLessThan(30);
  });
});

it('is stuck at a child of an undo that is refused, until the undo is skipped', async () => {
  const { module, Parent } = family(
    async ({ kid, undo, note }) => {
      undo(() => note('last'));
      undo(() => Promise.all([kid('refused').catch(() => note('caught')), kid('open')]));
      throw reject('no', 'No.');
    },
    (tools) => (tools.id === 'open' ? waiting(tools) : Promise.reject(reject('too_late', 'It has shipped.'))),
  );
  const flow = startVirtual(module, [Replied]);
  const cause = { correlationId: 'c', causationId: undefined, hops: 0 };
  const caller = { kind: 'system', id: 'test' };
  await flow.run(
    startRun(flow.runtime, { module, operation: Parent, input: { id: 'p' }, caller, cause, deadline: Infinity }),
  );
  await flow.drain();
  const running = flow.runningApp();
  const stuck = await flow.run(stuckUndo(running, 'Parent', 'p'));
  expect(stuck.dead).toMatchObject([{ tool: 'refused', error: expect.stringMatching(/^too_late: .*It has shipped/) }]);
  await flow.run(skip(running, 'Parent', 'p', stuck));
  await flow.drain();
  expect(flow.state(module.aggregates[0], 'log').lines).toEqual(['did open', 'undid open', 'last']);
});
