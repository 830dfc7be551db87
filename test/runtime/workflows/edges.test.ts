// Runs at the edges: an id that is used again, full items and commits, and turns that could make no progress.
import { expect, it } from 'vitest';
import { LIMITS } from '../../../lib/model/limits.js';
import { cancelRun, terminateRun } from '../../../lib/runtime/workflows/control.js';
import { call as dispatch } from '../../../lib/testing/calls.js';
import { inspectorOf } from '../../../lib/testing/inspector.js';
import { Add, Item, inKit, NoteIf, onVirtual, Poked, Replied, Started } from './flows.js';

const LONG = 'x'.repeat(2000);

it.each(['all', 'race'])(
  'does not replay a long run in every turn while an event waits for the end of its calls (%s)',
  async (how) => {
    let replays = 0;
    const flow = inKit(async ({ call, note, sleep, waitFor }) => {
      replays++;
      const long = sleep('long', '30m');
      const work = sleep('short', '1m').then(async () => {
        for (let at = 0; at < 200; at++) await call(`${at}`, () => at);
      });
      await note('first');
      const reply = waitFor('reply', Replied);
      await work;
      if (how === 'race') return (await Promise.race([reply, long]))?.event.text;
      return (await Promise.all([reply, long]))[0].event.text;
    });
    await flow.start();
    await flow.reply('yes');
    expect([await flow.dead(), (await flow.run()).result]).toEqual([[], 'yes']);
    expect(replays).toBeLessThan(250);
  },
);

it.each(['start', 'event'])('keeps a long %s that comes after the events of its id were given up', async (first) => {
  const flow = inKit(async ({ event, note, waitFor }) => {
    await note('once');
    return [event.text, (await waitFor('reply', Replied)).event.text];
  });
  await flow.reply('early');
  await flow.app.advance('366d');
  const arrivals = [() => flow.app.deliver(Started, { id: 'r', text: LONG }), () => flow.reply(LONG)];
  for (const arrive of first === 'start' ? arrivals : arrivals.reverse()) await arrive();
  expect([await flow.dead(), await flow.lines()]).toEqual([[], ['untaken early', 'once']]);
  expect((await flow.run()).result).toEqual([LONG, LONG]);
});

it('counts the late events of a run that ended with its item nearly full', async () => {
  const flow = inKit(() => 'x'.repeat(LIMITS.stateBytes - 2));
  await flow.app.deliver(Started, { id: 'r', text: 'x'.repeat(40_000) });
  for (let at = 0; at < 20; at++) await flow.reply('late', Poked);
  expect([await flow.dead(), (await flow.run()).status]).toEqual([[], 'completed']);
});

it('lets terminate close all the dead deliveries of a stuck run, however many calls have answered since', async () => {
  const flow = onVirtual(
    async ({ call }) => {
      await Promise.race(Array.from({ length: 30 }, (_, at) => call(`${at}`, () => at)));
      throw new Error('a bug');
    },
    { retry: { maxAttempts: 1 } },
  );
  const dead = () => inspectorOf(flow.world).deadLetters();
  await flow.start();
  await flow.drain();
  expect(dead()).not.toEqual([]);
  await flow.run(terminateRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r'));
  await flow.drain();
  expect(dead()).toEqual([]);
});

it('rests while a cancelled run waits for the items of more eaches than one commit holds', async () => {
  let attempts = 0;
  const flow = onVirtual(
    ({ each }) => {
      const fn = () => Promise.reject(new Error(`attempt ${++attempts}`));
      return Promise.all(Array.from({ length: 100 }, (_, at) => each(`${at}`, Item, { list: 'byGroup', by: 'g' }, fn)));
    },
    { retry: { maxAttempts: 1 } },
  );
  await flow.run(dispatch(flow.runtime, Add, { id: 'i', group: 'g' }, { correlationId: 'c' }));
  await flow.start();
  while (attempts < 100) await flow.round();
  await flow.run(cancelRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r'));
  for (let round = 0; round < 12; round++) await flow.round();
  expect([flow.journal().status, flow.journal().turns]).toEqual(['undoing', undefined]);
});

it('gives undefined for a step whose use case returns nothing', async () => {
  const flow = inKit(async ({ step }) => typeof (await step('check', NoteIf, { line: 'a', item: 'i0000' })));
  await flow.add(1);
  await flow.start();
  expect((await flow.run()).result).toBe('undefined');
});
