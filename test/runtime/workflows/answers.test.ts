// Once a call's function has returned, it does not run again.
import { expect, it } from 'vitest';
import { MINUTE } from '../../../lib/model/duration.js';
import { never, throttled } from '../../support/virtual.js';
import { inKit, onVirtual } from './flows.js';

it.for([
  ['conflict', () => ({ kind: 'refused', failed: [] })],
  ['are throttled', throttled],
  ['hang', never],
])('keeps the answer in its row while commits %s', async ([, fault]) => {
  let runs = 0;
  const flow = onVirtual(({ call }) => call('c', () => ++runs, { onFailure: 'throw' }), { retry: { maxAttempts: 1 } });
  flow.faults.commit = (forward) => (runs > 0 && flow.elapsed() < 5 * MINUTE ? fault() : forward());
  await flow.start();
  await flow.drain();
  expect([runs, flow.journal().ending]).toEqual([1, { status: 'completed', result: 1 }]);
});

it('keeps the answer of a function that returns just before its time is up', async () => {
  let runs = 0;
  const flow = onVirtual(({ call }) => call('c', () => flow.sleep(11_300).then(() => ++runs)));
  await flow.start();
  await flow.drain();
  expect(flow.journal().ending.result).toBe(1);
});

it.for([
  ['a Date', { created: new Date(0) }, /^not_storable: .*created/],
  ['an unsafe number', { id: 2 ** 60 }, /^not_storable: .*id/],
  ['too much', 'x'.repeat(400_000), /^run_too_large/],
])('halts the run at once, and not with call_failed, if the function returns %s', async ([, result, error]) => {
  let runs = 0;
  const flow = inKit(({ call }) => call('c', () => ++runs && result, { onFailure: 'throw' }).catch(() => 'failed'));
  await flow.start();
  expect([await flow.dead(), runs, (await flow.run()).status]).toEqual([[expect.stringMatching(error)], 1, 'running']);
});

it('gives back undefined in an array, which the result of a run has as null', async () => {
  const flow = inKit(async ({ call, sleep }) => {
    const answer = await call('c', () => ({ sent: [undefined, null, [undefined]] }));
    await sleep('s', '1s');
    return [answer.sent[0] === undefined, answer.sent[1] === null, answer.sent[2][0] === undefined, undefined];
  });
  await flow.start();
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], [true, true, true, null]]);
});
