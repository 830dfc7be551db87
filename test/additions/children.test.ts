// The run "p" has a child whose answer is on its way, one that has yet to take a turn, and one that is stuck. The run "q"
// is cancelled, and the task that cancels its child is on its way.
import { expect, it } from 'vitest';
import { familyAt } from './children-app.js';
import { openFixture } from './table.js';

const READ = 'GET /kept/Parent/{id+}';

it('a stored parent is stuck with its child, and completes with the answers of all three', async () => {
  const { store, now, tasks } = await openFixture('children');
  const kept = familyAt(store, now + 60_000, () => 'mended');
  expect(await kept.send(READ, { id: 'p' })).toMatchObject({ status: 'running', stuck: true, progress: { of: 3 } });
  await kept.settle(tasks.answer, tasks.start, tasks.dead);
  expect(await kept.send(READ, { id: 'p' })).toMatchObject({ stuck: false, result: ['done', 'fresh', 'mended'] });
});

it('a stored task cancels its child, and so lets the parent end', async () => {
  const { store, now, tasks } = await openFixture('children');
  const kept = familyAt(store, now + 60_000, () => 'mended');
  await kept.settle(tasks.ends);
  const runs = [await kept.child('sleeping'), await kept.send(READ, { id: 'q' })];
  expect(runs.map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
});

it('the stored key of a start gives the run that it started', async () => {
  const { store, now } = await openFixture('children');
  const start = { input: { id: 'p', children: ['done', 'fresh', 'stuck'] }, headers: { 'idempotency-key': 'k' } };
  expect(await familyAt(store, now + 60_000, () => 1).send('POST /kept/Parent', start)).toMatchObject({
    id: 'p',
    stuck: true,
  });
});
