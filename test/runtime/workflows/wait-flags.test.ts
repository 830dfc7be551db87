import { expect, it } from 'vitest';
import { Item, inKit, Replied, slow } from './flows.js';

it('stops a loop of reminders once a wait beside it has set a flag', async () => {
  const flow = inKit(async ({ note, sleep, waitFor }) => {
    let isPaid = false;
    const reminding = (async () => {
      for (let count = 0; !isPaid; count++) {
        await sleep(`pause ${count}`, '10m');
        if (!isPaid) await note(`remind ${count}`);
      }
    })();
    await note('ask');
    await waitFor('payment', Replied);
    isPaid = true;
    await reminding;
    return 'paid';
  });
  await flow.start();
  await flow.app.advance('15m');
  await flow.reply();
  expect([await flow.dead(), await flow.lines()]).toEqual([[], ['ask', 'remind 0']]);
  expect(await flow.run()).toMatchObject({ result: 'paid' });
});

it.for(['sleep', 'call', 'steps', 'each'])('takes an event before the code reads its flag after %s', async (last) => {
  const packing = slow();
  const flow = inKit(async ({ note, sleep, call, each, waitFor }) => {
    let isCancelled = false;
    void (async () => {
      await note('watch');
      await waitFor('cancellation', Replied);
      isCancelled = true;
    })();
    await sleep('cool off', '10m');
    if (last === 'call') await call('pack', packing);
    if (last === 'steps') for (const line of ['a', 'b', 'c']) await note(line);
    if (last === 'each') await each('pack', Item, { list: 'byGroup', by: 'g' }, () => undefined);
    await note(isCancelled ? 'unpack' : 'ship');
  });
  await flow.add(1);
  await flow.start();
  await flow.reply();
  expect([await flow.dead(), (await flow.lines()).at(-1)]).toEqual([[], 'unpack']);
});

it('leaves the event of a wait that lost a race, though the code reads the winner later', async () => {
  const flow = inKit(async ({ note, sleep, waitFor }) => {
    const deadline = sleep('deadline', '10m');
    await note('ask');
    const paid = await Promise.race([waitFor('payment', Replied), deadline]);
    await sleep('rest', '10m');
    for (const line of ['a', 'b']) await note(line);
    await note(paid ? 'ship' : 'close');
  });
  await flow.start();
  await flow.app.advance('15m');
  await flow.reply('late');
  expect([await flow.dead(), await flow.lines()]).toEqual([[], ['ask', 'a', 'b', 'close', 'untaken late']]);
});

it('takes an event that comes late in a long run, past one that does not fit', async () => {
  const flow = inKit(async ({ note, sleep, waitFor }) => {
    let isStopped = false;
    void (async () => {
      await note('watch');
      await waitFor('stop', Replied, { where: ({ event }) => event.text === 'stop' });
      isStopped = true;
    })();
    let count = 0;
    for (; count < 120 && !(isStopped && count % 10 === 0); count++) await sleep(`pause ${count}`, '1m');
    return count;
  });
  await flow.start();
  await flow.reply('other');
  await flow.app.advance('72m');
  await flow.reply('stop');
  expect([await flow.dead(), (await flow.run()).result]).toEqual([[], 80]);
});
