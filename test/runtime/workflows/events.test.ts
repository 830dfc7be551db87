import { expect, it } from 'vitest';
import { MINUTE } from '../../../lib/model/duration.js';
import { setPaused } from '../../../lib/operator/pause.js';
import { inKit, Noted, onVirtual, Poked, Replied, Started } from './flows.js';

const textOf = (received) => received?.event.text ?? 'timeout';
const waitOnce = ({ waitFor }) => waitFor('w', Replied, { timeout: '1m' }).then(textOf);

it('keeps events that come before the start or before their wait, and takes the oldest that fits', async () => {
  const flow = inKit(async ({ sleep, waitFor }) => {
    await sleep('s', '1m');
    const picky = await waitFor('picky', Replied, { where: ({ event }) => event.text === 'c' });
    return [picky, await waitFor('reply', Replied), await waitFor('any', [Replied, Poked])].map(textOf);
  });
  await flow.reply('a', Poked);
  await flow.reply('b');
  expect(await flow.run()).toBeUndefined();
  await flow.start();
  await flow.reply('c');
  await flow.reply('d');
  await flow.app.advance('1m');
  expect([(await flow.run()).result, await flow.lines()]).toEqual([['c', 'b', 'a'], ['untaken d']]);
});

it.for([
  ['the timeout', ['timeout', 'reply'], 'timeout', ['untaken late']],
  ['the reply', ['reply', 'timeout'], 'late', []],
])('lets %s win if it entered the mailbox first, though the run was paused', async ([, order, result, lines]) => {
  const flow = inKit(waitOnce);
  await flow.start();
  flow.code.run = () => Promise.reject(new Error('a bad deploy'));
  for (const what of order) await (what === 'reply' ? flow.reply('late') : flow.app.advance('1m'));
  await flow.dead();
  flow.code.run = waitOnce;
  await flow.redrive();
  expect([(await flow.run()).result, await flow.lines()]).toEqual([result, lines]);
});

it.for([
  { replyAt: 2, resumeAt: 17, result: 'paid', lines: [] },
  { replyAt: 14, resumeAt: 16, result: 'paid', lines: [] },
  { replyAt: 30, resumeAt: 32, result: 'timeout', lines: ['untaken paid'] },
])(
  'gives $result for a reply at minute $replyAt of 15, which a pause holds until minute $resumeAt',
  async ({ replyAt, resumeAt, result, lines }) => {
    const flow = onVirtual(({ waitFor }) => waitFor('w', Replied, { timeout: '15m' }).then(textOf));
    await flow.sweepAt(0);
    await flow.start();
    await flow.drain();
    await flow.run(setPaused(flow.runningApp(), 'Flow', true));
    for (let minute = 1; minute <= resumeAt + 8; minute++) {
      await flow.sweepAt(minute * MINUTE);
      if (minute === replyAt) await flow.reply('paid');
      await flow.drain();
      if (minute === resumeAt) await flow.run(setPaused(flow.runningApp(), 'Flow', false));
    }
    expect([flow.journal().ending.result, flow.lines()]).toEqual([result, lines]);
  },
);

it('times out at once at a date that has passed, unless an event came before that date', async () => {
  const flow = inKit(async ({ now, sleep, waitFor }) => {
    const timeout = new Date(now().getTime() + MINUTE);
    await sleep('s', '1h');
    return [await waitFor('first', Replied, { timeout }), await waitFor('second', Replied, { timeout })].map(textOf);
  });
  await flow.start();
  await flow.reply('early');
  await flow.app.advance('30m');
  await flow.reply('late');
  await flow.app.advance('30m');
  expect([(await flow.run()).result, await flow.lines()]).toEqual([['early', 'timeout'], ['untaken late']]);
});

it("does not let an earlier wait's timeout end a later wait, or touch a run that has ended", async () => {
  const flow = inKit(async (tools) => [
    await waitOnce(tools),
    textOf(await tools.waitFor('next', Replied, { timeout: '1h' })),
  ]);
  await flow.start();
  await flow.reply('a');
  await flow.app.advance('30m');
  await flow.reply('b');
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], ['a', 'b']]);
});

it('runs untaken once for each event that is left or comes late, and counts those that have none', async () => {
  const flow = onVirtual(({ waitFor }) => waitFor('w', Poked).then(textOf));
  for (let at = 0; at < 120; at++) await flow.reply(`${at}`);
  await flow.drain();
  await flow.start();
  await flow.reply('ends it', Poked);
  await flow.drain();
  await flow.reply('late');
  const poke = await flow.reply('late', Poked);
  await flow.drain();
  expect([flow.lines().length, new Set(flow.lines()).size, flow.metrics.UntakenEvents]).toEqual([121, 121, 122]);
  expect(flow.journal()).toMatchObject({
    mailbox: [],
    untaken: { count: 1, latest: [{ id: poke, type: Poked.name }] },
  });
  expect(flow.stored().expiresAt).toBeGreaterThan(flow.runtime.clock.now() + flow.runtime.retentionMs);
});

it("takes or gives up an event that races the run's last commit", async () => {
  const flow = onVirtual(({ note }) => note('only'));
  await flow.start();
  flow.faults.commit = async (forward) => {
    flow.faults.commit = undefined;
    await flow.reply('racing');
    await flow.invoke(flow.receive());
    return forward();
  };
  await flow.drain();
  expect(flow.lines()).toEqual(['only', 'untaken racing']);
});

it('gives up the events of a run that never starts', async () => {
  const flow = inKit(waitOnce);
  await flow.reply('stray');
  await flow.app.advance('13d');
  expect(await flow.lines()).toEqual([]);
  await flow.app.advance('60d');
  expect(await flow.lines()).toEqual(['untaken stray']);
});

it('makes one run of two starts at the same moment, and counts the second', async () => {
  const flow = onVirtual(({ note }) => note('once'));
  const ids = [await flow.start(), await flow.start()];
  await flow.run(Promise.all(flow.receive().map((message) => flow.invoke([message]))));
  expect(ids.map((id) => flow.row(id).status).sort()).toEqual(['done', 'skipped']);
  expect([flow.lines(), flow.metrics.RepeatedStarts]).toEqual([['once'], 1]);
});

it('skips an event that is for no run, and fails clearly for an empty id', async () => {
  const flow = inKit(waitOnce);
  await flow.app.deliver(Started, {});
  await flow.app.deliver(Replied, {});
  expect(flow.app.deliveries('Flow').map(({ status }) => status)).toEqual(['skipped', 'skipped']);
  await flow.start('');
  expect(await flow.dead()).toEqual([expect.stringMatching(/The id of a run of Flow is 1 to 512 bytes/)]);
});

it.for([
  [
    'beside a sleep',
    ({ waitFor, sleep }) => Promise.race([waitFor('w', Replied), sleep('s', '1m')]),
    /while "s" is open.*"timeout"/,
  ],
  ['beside another', ({ waitFor }) => Promise.race([waitFor('w', Replied), waitFor('v', Poked)]), /while "v" is open/],
  [
    'for an event that is not in awaits',
    ({ waitFor }) => waitFor('w', Noted),
    /add a correlate\(\) for flows.v1.Noted/,
  ],
  ['with a timeout that is no time', ({ waitFor }) => waitFor('w', Replied, { timeout: new Date('x') }), /invalid/],
])('fails a wait %s, and takes no event', async ([, run, error]) => {
  const flow = inKit(run);
  await flow.reply('kept');
  await flow.start();
  expect(await flow.dead()).toEqual([expect.stringMatching(error)]);
  flow.code.run = waitOnce;
  await flow.redrive();
  expect((await flow.run()).result).toBe('kept');
});

it('fails the event that would overfill the run, and still has room for the one that it waits for', async () => {
  const flow = inKit(({ waitFor }) => waitFor('w', Replied).then(({ event }) => event.text.length));
  await flow.start();
  for (let count = 0; count < 262; count++) await flow.reply('x'.repeat(60_000), Poked);
  expect(await flow.dead()).toEqual([expect.stringMatching(/too large: with out.v1.Poked.*Redrive/)]);
  await flow.reply('y'.repeat(60_000));
  await flow.redrive();
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], 60_000]);
});

it('gives up an event whose run has not started by its own age', async () => {
  const flow = inKit(waitOnce);
  await flow.reply('old'.repeat(1000));
  await flow.app.advance('719h');
  await flow.reply('young');
  await flow.app.advance('2h');
  await flow.start();
  expect([(await flow.run()).result, (await flow.lines()).length]).toEqual(['young', 1]);
});

it('does not take an event from after its timeout, although that arrived before one that fits', async () => {
  const flow = onVirtual(async ({ sleep, waitFor }) => {
    await sleep('s', '1m');
    return waitFor('w', Replied, { timeout: new Date('2030-01-01T00:00:10Z') }).then(textOf);
  });
  await flow.publish(Replied, { id: 'r', text: 'late' }, { time: '2030-01-01T00:00:20Z' });
  await flow.reply('in time');
  await flow.start();
  await flow.drain();
  expect([flow.journal().ending.result, flow.lines()]).toEqual(['in time', ['untaken late']]);
});

it('ends a sleep or a wait of a negative duration at once', async () => {
  const flow = inKit(({ sleep, waitFor }) =>
    sleep('s', '-5m').then(() => waitFor('w', Replied, { timeout: '-1ms' }).then(textOf)),
  );
  await flow.start();
  expect((await flow.run()).result).toBe('timeout');
});

it('says at which tool each run stands when an expectation fails', async () => {
  const flow = inKit(waitOnce);
  await flow.start();
  expect(() => flow.app.expectEmitted(Noted)).toThrow(/Flow "r" is waiting: waitFor "w" \(out.v1.Replied, until 2030/);
});
