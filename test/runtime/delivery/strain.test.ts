// Healthy events under slow batch mates and failing storage. No sweep runs, so nothing hides a loss.
import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/model/duration.js';
import { never, throttled } from '../../support/virtual.js';
import { startCounter, Tally } from './counter.js';

const outcomes = (app, ids) => [...new Set(ids.map((id) => `${app.row(id)?.status} ${app.row(id)?.attempts}`))];

describe('slow handlers', () => {
  it('1,000 of 8 s that fail once in a blip all finish, and their retries run side by side', async () => {
    const app = startCounter(async () => {
      if (app.elapsed() < SECOND) throw new Error('a blip');
      await app.sleep(8 * SECOND);
    });
    const ids = await app.askMany(1000);
    await app.drain(3);
    expect([outcomes(app, ids), app.deadLetters()]).toEqual([['done 2'], 0]);
  });

  it('that must run alone use up no receives while they wait their turn', async () => {
    const app = startCounter(() => app.sleep(8 * SECOND), { retry: { maxAttempts: 1 } });
    const ids = await app.askMany(10);
    // Lambda was throttled, so each has been received before, and only one more receive is allowed.
    for (const held of app.queue.held.values()) held.receiveCount = 5;
    await app.drain();
    expect([outcomes(app, ids), app.deadLetters(), app.metrics]).toEqual([['done 1'], 0, {}]);
    // Each invocation runs two, and the others come back at once.
    expect(Math.floor(app.elapsed() / SECOND)).toBe(5 * 16);
  });

  it('on one aggregate use up no receives either', async () => {
    const app = startCounter(() => app.sleep(8 * SECOND), { retry: { maxAttempts: 1 } });
    const ids = [];
    for (let n = 0; n < 10; n++) ids.push(await app.ask());
    await app.drain();
    expect([outcomes(app, ids), app.count(), app.requests.filter((name) => name === 'commit').length]).toEqual([
      ['done 1'],
      10,
      10,
    ]);
  });
});

const hang = async (app) => {
  await app.sleep(16 * SECOND);
  return throttled();
};
const OUTAGES = {
  'every request fails': ['any', throttled],
  'every request hangs': ['any', hang],
  'no request is ever answered': ['any', never],
  'commits are throttled': ['commit', () => ({ kind: 'busy' })],
  'commits conflict': ['commit', () => ({ kind: 'refused', failed: [] })],
  'commits get no reply': ['commit', () => ({ kind: 'unknown' })],
  'commits fail': ['commit', throttled],
  'commits hang': ['commit', never],
  'writes fail': ['commit putDelivery', throttled],
  'writes hang': ['commit putDelivery', never],
  'loads hang': ['getDeliveries getAggregate', hang],
};

describe.each([
  { kind: 'a command', plain: false, receives: 0 },
  { kind: 'a command that was received before', plain: false, receives: 1 },
  { kind: 'a plain handler that was received before', plain: true, receives: 1 },
])('$kind spends no attempt and no receive', ({ plain, receives }) => {
  it.each(Object.entries(OUTAGES))('while %s for 15 minutes', async (_, [methods, fault]) => {
    const app = startCounter(undefined, { plain, retry: { maxAttempts: 1, backoff: 'fixed', delay: '1s' } });
    for (const method of methods.split(' ')) {
      app.faults[method] = (forward) => (app.elapsed() < 15 * MINUTE ? fault(app) : forward());
    }
    const ids = await app.askMany(2);
    for (const held of app.queue.held.values()) held.receiveCount = receives;
    await app.drain();
    expect([outcomes(app, ids), app.count('0'), app.count('1'), app.deadLetters()]).toEqual([['done 1'], 1, 1, 0]);
    expect(Object.keys(app.metrics)).toEqual(['StorageFailures']);
  });
});

describe.each([
  { kind: 'a command', plain: false },
  { kind: 'a plain handler', plain: true },
])('$kind that needs most of its time is not discarded', ({ plain }) => {
  it.each(Object.entries(OUTAGES).filter(([, [methods]]) => methods === 'commit'))('while %s', async (_, [, fault]) => {
    const app = startCounter(() => app.sleep(7 * SECOND), { plain, retry: { maxAttempts: 1, onFailure: 'discard' } });
    app.faults.commit = (forward) => (app.elapsed() < 2 * MINUTE ? fault(app) : forward());
    const ids = await app.askMany(1);
    await app.drain();
    expect([outcomes(app, ids), app.count('0')]).toEqual([['done 1'], 1]);
  });
});

describe('a storage failure', () => {
  it.each([
    ['0s', [1, 2, 4, 8, 16, 32, 64, 120, 120]],
    ['2s', [2, 4, 8, 16, 32, 64, 120, 120, 120]],
    ['10m', [5, 10, 20, 40, 80, 120, 120, 120, 120]],
  ])('is tried again ever more slowly, whatever the delay of %s', async (delay, expected) => {
    const app = startCounter(undefined, { retry: { backoff: 'fixed', delay } });
    const times = [];
    app.faults.getDeliveries = (forward) => (times.push(app.elapsed()) < 10 ? throttled() : forward());
    await app.ask();
    await app.drain();
    expect(times.slice(1).map((time, at) => Math.floor((time - times[at]) / SECOND))).toEqual(expected);
  });

  it('spends no attempt when the handler puts it in its own words', async () => {
    const app = startCounter(({ read }) => read(Tally, 'a').catch(() => Promise.reject(new Error('no tally'))), {
      plain: true,
    });
    app.faults.getAggregate = (forward) => (app.elapsed() < 10 * MINUTE ? throttled() : forward());
    const id = await app.ask();
    await app.drain();
    expect(app.row(id)).toMatchObject({ status: 'done', attempts: 1 });
  });

  const slowFor = (ms) => (app, forward) => (app.elapsed() < ms ? app.sleep(ms).then(forward) : forward());
  const refusedFor = (ms) => (app, forward) => (app.elapsed() < ms ? { kind: 'refused', failed: [] } : forward());

  it.each([
    ['no attempt if slow requests took most', 1, 'getAggregate', slowFor(8 * SECOND)],
    ['no attempt if conflicts took most', 1, 'commit', refusedFor(8 * SECOND)],
    ['an attempt if a slow request took little', 2, 'getAggregate', slowFor(2 * SECOND)],
    ['an attempt if a conflict took little', 2, 'commit', refusedFor(100)],
  ])('spends %s of the time of a handler that ran out of it', async (_, attempts, method, fault) => {
    let runs = 0;
    const app = startCounter(
      async ({ dispatch }) => {
        await dispatch(app.world.app.modules[0].commands[0], { id: 'first' });
        if (runs++ === 0) await never();
      },
      { plain: true },
    );
    app.faults[method] = (forward) => fault(app, forward);
    const id = await app.ask();
    await app.drain();
    expect([app.row(id).attempts, runs]).toEqual([attempts, 2]);
  });

  it('spends an attempt if a handler left so little time that a brief conflict ended it', async () => {
    const app = startCounter(() => app.sleep(10 * SECOND), { plain: true, retry: { maxAttempts: 1 } });
    app.faults.commit = (forward) => refusedFor(11 * SECOND)(app, forward);
    const id = await app.ask();
    await app.drain();
    expect(app.row(id)).toMatchObject({ status: 'dead', error: expect.stringContaining('did not commit in time') });
  });

  it('spends no attempt when the reply to the counting write is lost', async () => {
    const app = startCounter(undefined, { retry: { maxAttempts: 1 } });
    let writes = 0;
    app.faults.putDelivery = (forward) => (writes++ === 0 ? forward().then(forward) : forward());
    const id = await app.ask();
    for (const held of app.queue.held.values()) held.receiveCount = 1;
    await app.drain();
    expect(app.row(id)).toMatchObject({ status: 'done', attempts: 1 });
  });

  it('leaves the message in the queue if that cannot take a new one', async () => {
    const app = startCounter();
    app.faults.commit = throttled;
    app.queue.requeue = () => Promise.reject(new Error('SQS is down'));
    await app.ask();
    const batch = app.receive();
    expect(await app.run(app.invoke(batch))).toEqual([batch[0].id]);
    expect(app.queue.nextVisibleAt() - app.runtime.clock.now()).toBe(5 * SECOND);
  });

  it('is not blamed for an item that cannot be read', async () => {
    const app = startCounter(undefined, { plain: true });
    app.faults.getAggregate = () => Promise.reject(new Error('a corrupt item'));
    const id = await app.ask();
    await app.drain();
    expect(app.row(id)).toMatchObject({ status: 'dead', attempts: 5, error: 'a corrupt item' });
  });
});

it.each([
  ['hangs', never, 'took more than 11.4s'],
  ['is ready only as its time ends', (app) => app.sleep(11 * SECOND), 'its time was up'],
])('a command that %s on healthy storage spends its attempts', async (_, work, error) => {
  const app = startCounter(() => work(app));
  const id = await app.ask();
  await app.drain();
  expect(app.row(id)).toMatchObject({ status: 'dead', attempts: 5, error: expect.stringContaining(error) });
  expect([app.count(), app.deadLetters(), app.metrics]).toEqual([0, 1, { FailedAttempts: 5, Died: 1 }]);
});
