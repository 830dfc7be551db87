import { defineModule, event, listener, webhook } from 'eventspine';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { router } from '../../lib/http/router.js';
import { DAY } from '../../lib/model/duration.js';
import { countBytes } from '../../lib/runtime/commit/limits.js';
import { toHttpRequest, toTestResponse } from '../../lib/testing/calls.js';
import { SeededRandom } from '../../lib/testing/memory/seeded-random.js';
import { startVirtual, throttled } from '../support/virtual.js';

const Opened = event('mail.v1.Opened', z.object({ n: z.number(), text: z.string().optional() }));
const numbers = (count: number) => Array.from({ length: count }, (_, n) => n);

/** A webhook whose body is a list of numbers, each of which becomes an event. */
function start({ textOf = (_n): string => undefined, listeners = [], hook = {}, ...options } = {}) {
  const notices = webhook('notices', {
    verify: () => ({ id: 'one' }),
    secret: 'key',
    emits: [Opened],
    toEvents: ({ body, emit }) => {
      for (const n of body as number[]) emit(Opened, { n, text: textOf(n) });
    },
    ...hook,
  });
  const module = defineModule('mail', { webhooks: [notices], listeners });
  const app = startVirtual(module, [], options);
  const runtime = { ...app.runtime, secrets: { get: async () => 'key' } };
  const send = async (body) =>
    toTestResponse(await router(runtime, module)(toHttpRequest(runtime, 'POST /webhooks/notices', {}, body)));
  const envelopes = () => app.world.log.map(({ envelope }) => JSON.parse(envelope));
  return {
    ...app,
    send,
    envelopes,
    post: (body) => app.run(send(body)),
    committed: () =>
      envelopes()
        .map(({ data }) => data.n)
        .sort((a, b) => a - b),
    /** Posts while the store fails from its third commit on. */
    async postHalfway(body) {
      let commits = 0;
      app.faults.commit = (forward) => (++commits > 2 ? throttled() : forward());
      const reply = await app.run(send(body));
      app.faults.commit = undefined;
      expect([reply.status, reply.body.code, envelopes().length]).toEqual([503, 'outcome_unknown', 198]);
    },
  };
}

it.each([
  [99, 1],
  [100, 2],
  [198, 2],
  [5000, 51],
])('commits %i events in %i transactions, and a repeat adds none', async (count, transactions) => {
  const app = start();
  const statuses = [(await app.post(numbers(count))).status, (await app.post(numbers(count))).status];
  expect([statuses, app.committed()]).toEqual([[202, 200], numbers(count)]);
  expect(app.requests.filter((name) => name === 'commit')).toHaveLength(transactions);
});

describe('a request that is refused whole', () => {
  it('has more than 5,000 events, and toEvents is stopped at the first too many', async () => {
    let calls = 0;
    const app = start({ textOf: () => String(calls++) });
    const { status, body } = await app.post(numbers(100_000));
    expect([status, body.code, calls, app.requests]).toEqual([413, 'commit_too_large', 5001, []]);
    expect(body.detail).toContain('more than 5000 events');
  });

  it('has too many though toEvents catches the refusal', async () => {
    const toEvents = ({ body, emit }) => Promise.allSettled(body.map(async (n) => emit(Opened, { n })));
    const app = start({ hook: { toEvents } });
    expect([(await app.post(numbers(5001))).status, app.committed()]).toEqual([413, []]);
  });

  it('has a last event that is too large', async () => {
    const app = start({ textOf: (n) => 'x'.repeat(n === 299 ? 70_000 : 1) });
    expect([(await app.post(numbers(300))).body.code, app.committed()]).toEqual(['event_too_large', []]);
  });
});

it.each([
  [60_000, false],
  [70_000, true],
])('keeps each transaction within 4 MB when events have %i bytes', async (bytes, largeEvents) => {
  const app = start({ textOf: (n) => String(n).padEnd(bytes, 'x'), largeEvents });
  const sizes = [];
  app.store.observers.push({ transaction: ({ writes }) => sizes.push(countBytes(writes)) });
  expect([(await app.post(numbers(150))).status, app.world.log.length, sizes.length]).toEqual([202, 150, 3]);
  expect(Math.max(...sizes)).toBeLessThan(4 * 1024 * 1024);
});

it('makes progress at each resend when the store is too slow for one request', async () => {
  const app = start({ requestMs: 700 });
  const counts = [0];
  while ((await app.post(numbers(5000))).status === 503) {
    expect(app.world.log.length).toBeGreaterThan(counts.at(-1));
    counts.push(app.world.log.length);
  }
  expect([counts.length > 1, app.committed()]).toEqual([true, numbers(5000)]);
  expect(new Set(app.envelopes().map(({ correlationid }) => correlationid)).size).toBe(1);
});

it.each(numbers(10))('commits each event once when copies race and the store fails (seed %i)', async (seed) => {
  const chance = new SeededRandom(seed);
  const app = start();
  app.faults.getRequest = (forward) => (chance.random() < 0.1 ? throttled() : forward());
  app.faults.commit = async (forward) => {
    await app.sleep(chance.between(0, 300));
    const fate = chance.pick(['works', 'works', 'fails', 'busy', 'reply is lost']);
    if (fate === 'fails') return throttled();
    if (fate === 'busy') return { kind: 'busy' };
    const reply = await forward();
    return fate === 'works' ? reply : { kind: 'unknown' };
  };
  const all = numbers(chance.between(100, 700));
  const sendUntilTaken = async (body) => {
    let status = 503;
    while (status === 503) ({ status } = await app.send(body));
    expect([status < 300, app.committed()]).toEqual([true, all]);
  };
  await app.run(Promise.all([all, all, all.toReversed()].map(sendUntilTaken)));
  expect(app.committed()).toEqual(all);
});

describe('the resend of a request that failed halfway', () => {
  it('keeps equal events apart', async () => {
    const app = start();
    await app.postHalfway(numbers(300).map((n) => n % 2));
    await app.post(numbers(300).map((n) => (n + 1) % 2));
    expect(app.committed()).toEqual(numbers(300).map((n) => (n < 150 ? 0 : 1)));
  });

  it('is matched by position if toEvents gives other data for the same body', async () => {
    let calls = 0;
    const app = start({ textOf: () => String(calls++) });
    await app.postHalfway(numbers(300));
    expect([(await app.post(numbers(300))).status, app.committed()]).toEqual([202, numbers(300)]);
  });

  it.each([
    ['fewer', numbers(3)],
    ['more', numbers(301)],
    ['other', numbers(301).slice(1)],
  ])('with %s events is an error that commits nothing, and the first body still finishes it', async (_, body) => {
    const app = start();
    await app.postHalfway(numbers(300));
    expect([(await app.post(body)).status, app.world.log.length, app.metrics.ServerErrors]).toEqual([500, 198, 2]);
    expect(app.logs.at(-1).message).toContain('is partly committed');
    expect([(await app.post(numbers(300))).status, (await app.post(body)).status]).toEqual([202, 200]);
    expect(app.committed()).toEqual(numbers(300));
  });

  it('is not matched by position if its events have moved', async () => {
    let tries = 0;
    const toEvents = ({ body, emit }) => {
      for (const n of tries++ === 0 ? body : body.toReversed()) emit(Opened, { n, text: String(n === 0 && tries) });
    };
    const app = start({ hook: { toEvents } });
    await app.postHalfway(numbers(300));
    expect([(await app.post(numbers(300))).status, app.world.log.length]).toEqual([500, 198]);
  });
});

it('takes an id for new once its first key has expired, though the keys of its later parts have not', async () => {
  const app = start();
  await app.postHalfway(numbers(300));
  await app.run(app.sleep(2 * DAY));
  await app.post(numbers(300));
  await app.run(app.sleep(34 * DAY));
  expect([(await app.post(numbers(300))).status, app.world.log.length]).toEqual([202, 600]);
});

it('commits every part before it reports a listener that threw', async () => {
  const handle = ({ event }) => (event.n === 0 ? Promise.reject(new Error('no')) : undefined);
  const app = start({ listeners: [listener('Note', { on: Opened, handle })] });
  expect([(await app.post(numbers(300))).body.committed, app.committed()]).toEqual([true, numbers(300)]);
});
