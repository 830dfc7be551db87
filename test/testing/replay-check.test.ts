// The kit fails a test whose `run` does not replay the same.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { fail, inKit, Note, Replied } from '../runtime/workflows/flows.js';

let counter = 0;
const UNSTABLE: [string, () => unknown][] = [
  ['Math.random', () => Math.random()],
  ['randomUUID', () => randomUUID()],
  ['a counter', () => counter++],
  ['Date.now', () => Math.floor(Date.now() / 60_000)],
  ['new Date', () => new Date().getFullYear()],
];

test.each(UNSTABLE)('%s fails a run that ends in its first turn, naming the tool and the fix', async (_, value) => {
  const { start } = inKit(({ step }) => step('stamp', Note, { line: String(value()) }));
  const real = Date;
  await expect(start()).rejects.toThrow(
    /Flow "r" does not replay the same.*step "stamp" Note.*step "stamp" Note.*use now\(\).*from a call/s,
  );
  expect(Date).toBe(real);
});

test.each([
  ['a name', ({ sleep }) => sleep(`nap ${counter++}`, '1m'), 'sleep "nap'],
  ['a time', ({ sleep }) => sleep('nap', new Date(Date.now() + 1000)), 'sleep "nap"'],
  ['the result', async () => counter++, 'returns'],
  [
    'an undo',
    async ({ undo, step }) => {
      undo(() => step('back', Note, { line: randomUUID() }));
      await fail();
    },
    'step "back"',
  ],
])('it sees a difference in %s', async (_, run, named) => {
  await expect(inKit(run).start()).rejects.toThrow(named);
});

test('values from now(), a call and a date with arguments pass', async () => {
  const { start, run, dead } = inKit(async ({ call, note, now, sleep }) => {
    await note(await call('id', () => `${randomUUID()} ${Date.now()}`));
    await sleep('nap', new Date(now().getTime() + 1000));
    return now() instanceof Date && now().toISOString();
  });
  await start();
  expect(await dead()).toEqual([]);
  expect((await run()).result).toBe('2030-01-01T00:00:01.000Z');
});

test.each([0, 100])('code that changes between turns is no such failure, after %i calls', async (calls) => {
  let name = 'old';
  const { start, reply, dead } = inKit(async ({ call, note, waitFor }) => {
    await note(name);
    for (let at = 0; at < calls; at++) await call(`c${at}`, () => at);
    await waitFor('reply', Replied);
  });
  await start();
  name = 'new';
  await reply();
  // The process keeps a long run's replay, and so never meets the change.
  expect(await dead()).toEqual(calls > 0 ? [] : [expect.stringContaining('no longer reaches the step "old"')]);
});

test('a long run is replayed only now and then, and still at its end', async () => {
  const replaysOf = async (calls: number) => {
    let replays = 0;
    const { start } = inKit(async ({ call, step }) => {
      replays++;
      for (let at = 0; at < calls; at++) await call(`c${at}`, () => at);
      await step('last', Note, { line: randomUUID() });
    });
    await expect(start()).rejects.toThrow('step "last"');
    return replays;
  };
  expect((await replaysOf(320)) - (await replaysOf(80))).toBeLessThanOrEqual(6);
});
