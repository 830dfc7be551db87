// Children that would never end by themselves, so that only their parent can have ended them.
import { reject } from 'eventspine';
import { expect, it } from 'vitest';
import { family, waiting } from './family.js';
import { Replied } from './flows.js';

const undoing = (work) => async (tools) => {
  tools.undo(() => work(tools));
  throw reject('no', 'No.');
};

it('halts an undo whose child has an id that is taken, whatever it catches', async () => {
  const flow = family(undoing(({ kid }) => kid('a').catch(() => 0)));
  await flow.app.start(flow.Child, { id: 'a' });
  expect([(await flow.start()).status, flow.dead()]).toEqual(['undoing', [expect.stringMatching(/already has a run/)]]);
});

it('cancels the child that has lost a race in an undo', async () => {
  const race = ({ kid, sleep }) => Promise.race([kid('a'), sleep('s', '1m')]);
  const flow = family(undoing(race), waiting);
  await flow.start();
  await flow.app.advance('1m');
  expect([(await flow.run()).status, await flow.statuses('a'), flow.dead()]).toEqual(['failed', ['cancelled'], []]);
});

it('terminates a child that is still undoing after a cancel', async () => {
  const flow = family(
    ({ kid }) => kid('a'),
    ({ undo, waitFor }) => {
      undo(() => waitFor('second', Replied));
      return waitFor('first', Replied);
    },
  );
  await flow.start();
  await flow.app.cancel(flow.Parent, 'p');
  expect(await flow.statuses('a')).toEqual(['undoing']);
  await flow.app.terminate(flow.Parent, 'p');
  expect(await flow.statuses('a')).toEqual(['terminated']);
});

it('goes on from the one child that ends while more than 32 others wait', async () => {
  const flow = family(
    ({ kid, note }) => Promise.all(Array.from({ length: 35 }, (_, at) => kid(`c${at}`).then(() => note(`got ${at}`)))),
    ({ waitFor }) => waitFor('reply', Replied).then(() => 0),
  );
  await flow.start();
  await flow.reply('c7');
  expect(await flow.lines()).toEqual(['got 7']);
});
