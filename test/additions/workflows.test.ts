// Runs that are calling, sleeping, waiting, paging, undoing, cancelled and ended, a mailbox with no run, and their tasks.
import { expect, it } from 'vitest';
import { DAY } from '../../lib/model/duration.js';
import { readersOf } from '../../lib/runtime/state/readers.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { openFixture } from './table.js';
import { app, Flow, keptAt, Mark, Replied } from './workflows-app.js';

it('every stored run goes on to its end', async () => {
  const { store, now, bodies } = await openFixture('workflows');
  const kinds = new Set(bodies.map((body) => JSON.parse(body).data.kind));
  expect([...kinds].sort()).toEqual(['call', 'item', 'look', 'turn', 'unstarted', 'untaken', 'wake']);
  const queued = [...bodies];
  const isLate = (body) => JSON.parse(body).data.kind === 'unstarted';
  for (let step = 1; queued.length > 0; step++) {
    queued.sort((a, b) => Number(isLate(a)) - Number(isLate(b)));
    const body = queued.shift();
    queued.push(...(await keptAt(store, now + (isLate(body) ? 30 * DAY : step * 60_000)).deliver(body)));
  }

  const { runOf } = runAccess(keptAt(store, now).runtime);
  const ids = ['calling', 'sleeping', 'waiting', 'paging', 'undoing', 'cancelled', 'ended'];
  const runs = await Promise.all(ids.map((id) => runOf(Flow, id)));
  expect(runs.map(({ status, result }) => result ?? status)).toEqual([
    'called',
    Replied.name,
    'timeout',
    { done: 1, discarded: 0, discardedIds: [] },
    'failed',
    'cancelled',
    'ended',
  ]);
  const { read } = readersOf(store, app.modules[0]);
  for (const id of ['handled', 'undone undoing', 'undone cancelled', 'untaken ended', 'untaken stray'])
    expect(await read(Mark, id), id).toMatchObject({ version: 1 });
});
