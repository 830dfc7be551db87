import { aggregate, command, defineModule, event, subscription } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { LIMITS } from '../../../lib/model/limits.js';
import { startVirtual } from '../../support/virtual.js';

const data = z.object({ text: z.string().optional() });
const [A, B, C] = ['A', 'B', 'C'].map((name) => event(`m.v1.${name}`, data));
const Tally = aggregate('Tally', z.object({ count: z.int() }));
const [SendA, SendB, SendC] = [A, B, C].map((contract, at) =>
  command(`Send${at}`, {
    upserts: Tally,
    input: data,
    id: () => contract.name,
    emits: [contract],
    handle: ({ input, state, emit }) => {
      emit(contract, input);
      return { count: (state?.count ?? 0) + 1 };
    },
  }),
);
const moduleWith = (...subscriptions) => defineModule('m', { commands: [SendA, SendB, SendC], subscriptions });
const dispatching = (name, on, next) => subscription(name, { on, handle: ({ dispatch }) => dispatch(next, {}) });

it('a loop that waits a minute or more in each round goes on past the hop limit', async () => {
  const app = createTestApp(moduleWith(subscription('Renew', { on: A, after: '1m', command: SendA })));
  await app.dispatch(SendA, {});
  await app.advance('40m');
  expect([await app.state(Tally, A.name), app.deadLetters()]).toEqual([{ count: 41 }, []]);
  expect(app.events().at(-1).meta.hops).toBe(0);
});

it('one that waits less is stopped', async () => {
  const app = createTestApp(moduleWith(subscription('Renew', { on: A, after: '59s', command: SendA })));
  await app.dispatch(SendA, {});
  await app.advance('40m');
  expect(await app.state(Tally, A.name)).toEqual({ count: 33 });
  expect(app.deadLetters()).toMatchObject([{ error: expect.stringMatching(/by way of m.v1.A -> Renew -> m.v1.A\.$/) }]);
});

it.for([
  ['discard', 'discard'],
  ['a fallback', { command: SendC, input: () => ({}) }],
] as const)(
  'a delivery at the limit is dead in spite of an onFailure of %s, and runs nothing',
  async ([, onFailure]) => {
    const app = startVirtual(moduleWith(subscription('OnA', { on: A, command: SendB, retry: { onFailure } })));
    await app.publish(A, {}, { hops: 32 });
    await app.drain();
    expect(app.world.log.map(({ id }) => app.row(id)?.status)).toEqual(['dead']);
  },
);

it('a delayed delivery that is in flight at the limit runs', async () => {
  const app = startVirtual(moduleWith(subscription('Renew', { on: A, after: '1d', command: SendB })));
  const id = await app.publish(A, {}, { hops: 32, time: '2029-01-01T00:00:00Z' });
  await app.drain();
  expect(app.row(id).status).toBe('done');
});

it('the error names the loop that ran, not a shorter one that could have, also to a subscription outside it', async () => {
  const app = createTestApp(
    moduleWith(
      dispatching('OnA', A, SendB),
      dispatching('OnB', B, SendC),
      dispatching('OnC', C, SendA),
      subscription('Audit', { on: C, handle() {} }),
    ),
  );
  await app.dispatch(SendA, {});
  await app.settle();
  const errorOf = (name) => app.deadLetters(name)[0].error.replaceAll('m.v1.', '');
  const start = 'too_many_hops: A chain of events passed 32 hops, by way of';
  expect(errorOf('OnC')).toBe(`${start} C -> OnC -> A -> OnA -> B -> OnB -> C.`);
  expect(errorOf('Audit')).toBe(`${start} B -> OnB -> C -> OnC -> A -> OnA -> B.`);
});

it('with no loop in its trail, it names the last steps', async () => {
  const app = startVirtual(moduleWith(dispatching('OnA', A, SendB)));
  const id = await app.publish(A, {}, { hops: 32, trail: 'm.v1.A Other m.v1.C OnA' });
  await app.drain();
  expect(app.row(id).error).toMatch(/its last steps were m.v1.A -> Other -> m.v1.C -> OnA -> m.v1.A -> OnA\.$/);
});

it('only a long chain has a trail, which does not count towards the size of an event', async () => {
  const app = startVirtual(moduleWith(subscription('OnA', { on: A, command: SendB })));
  const emitted = async (hops, length) => {
    await app.publish(A, { text: 'x'.repeat(length) }, { hops });
    await app.drain();
    return app.world.log.at(-1).envelope;
  };
  const short = await emitted(7, 0);
  const long = await emitted(8, LIMITS.eventBytes - short.length);
  expect([JSON.parse(short).trail, JSON.parse(long).trail]).toEqual([undefined, 'm.v1.A OnA']);
});

it('names a loop that begins with the first step of its trail', async () => {
  const app = startVirtual(moduleWith(dispatching('OnA', A, SendB)));
  const id = await app.publish(A, {}, { hops: 32, trail: 'm.v1.A OnA' });
  await app.drain();
  expect(app.row(id).error).toMatch(/by way of m.v1.A -> OnA -> m.v1.A\.$/);
});

it('a trail keeps no more earlier steps than the hop limit', async () => {
  const app = startVirtual(moduleWith(subscription('OnA', { on: A, command: SendB })));
  await app.publish(A, {}, { hops: 8, trail: Array(50).fill('m.v1.C OnC').join(' ') });
  await app.drain();
  expect(JSON.parse(app.world.log.at(-1).envelope).trail).toBe(`${'m.v1.C OnC '.repeat(LIMITS.hops)}m.v1.A OnA`);
});
