// The operator's commands on parents and their children.
import { defineModule } from 'eventspine';
import { expect, it } from 'vitest';
import { assembleApp } from '../../lib/model/app.js';
import { HOUR } from '../../lib/model/duration.js';
import { checkRuns } from '../../lib/operator/check-runs.js';
import { discard } from '../../lib/operator/repair.js';
import { planRetirement, retire } from '../../lib/operator/retire.js';
import { cancelRuns, chooseRuns, redriveRuns, terminateRuns } from '../../lib/operator/run-actions.js';
import { skip, stuckUndo } from '../../lib/operator/run-skip.js';
import { listRuns, showRun } from '../../lib/operator/runs.js';
import { trace } from '../../lib/operator/trace.js';
import { runAccess, startFromCode } from '../../lib/runtime/workflows/run-access.js';
import { family, waiting } from '../runtime/workflows/family.js';
import { Add, fail, Log, Note, Replied } from '../runtime/workflows/flows.js';
import { startVirtual } from '../support/virtual.js';

const down = () => Promise.reject(new Error('down'));

/** The parent has two children, and the second of those has the child "deep". */
const twoChildren = async ({ kid, progress }) => {
  progress({ done: await kid('first', 1) });
  await kid('middle');
};
const below = (deep) => (tools) => ({ first: () => 1, middle: () => tools.kid('deep'), deep })[tools.id](tools);
const broken = ({ call }) => call('ask', down);

async function started(parentRun, childRun) {
  const { module, code, Parent } = family(parentRun, childRun);
  const flow = startVirtual(module, [Replied]);
  await flow.sweepAt(0);
  const cause = { correlationId: 'c', causationId: undefined, hops: 0 };
  const request = { caller: { kind: 'system', id: 'test' }, cause, deadline: Infinity };
  await flow.run(startFromCode(flow.runtime, Parent, { id: 'p' }, request));
  await flow.drain();
  /** As if these workflows were no longer declared. */
  const without =
    (...names) =>
    (work, ...args) => {
      const app = flow.runningApp();
      return flow.run(
        work({ ...app, subscriptions: app.subscriptions.filter((one) => !names.includes(one.name)) }, ...args),
      );
    };
  const operate = without();
  return {
    ...flow,
    code,
    module,
    Parent,
    without,
    operate,
    act: async (work, action, name, which) => operate(work, await operate(chooseRuns, action, name, which)),
    statusOf: async (name, id) => (await operate(showRun, name, id)).status,
    lines: () => flow.state(Log, 'log')?.lines ?? [],
  };
}

it('leads from a parent to the run that is stuck below it, and back', async () => {
  const flow = await started(twoChildren, below(broken));
  expect(await flow.operate(showRun, 'Parent', 'p')).toMatchObject({
    stuck: true,
    progress: { done: 1 },
    parent: undefined,
    tools: ['first', 'middle'].map((id) => ({ name: id, child: { workflow: 'Child', id } })),
    stuckChildren: [{ workflow: 'Child', id: 'deep', tool: 'middle', dead: [{ error: 'down' }] }],
  });
  expect((await flow.operate(showRun, 'Child', 'deep')).parent).toEqual({
    workflow: 'Child',
    id: 'middle',
    tool: 'deep',
  });
  const { runs } = await flow.operate(listRuns, undefined, { stuck: true });
  expect(runs.map(({ id, standsAt }) => `${id}: ${standsAt}`).sort()).toEqual([
    'deep: call "ask" (failing)',
    'middle: child "deep" (Child "deep" is stuck)',
    'p: child "middle" (Child "deep" is stuck)',
  ]);
});

it('traces from the task of a child to its parents, and says how each run stands', async () => {
  const flow = await started(twoChildren, below(waiting));
  const { runs, root } = await flow.operate(trace, (await flow.operate(showRun, 'Child', 'deep')).startEventId);
  expect(root.subject).toBe('Parent/p');
  expect(runs.map(({ id, status, parent, progress }) => [id, status, parent?.id, progress])).toEqual([
    ['p', 'running', undefined, { done: 1 }],
    ['first', 'completed', 'p', undefined],
    ['middle', 'running', 'p', undefined],
    ['deep', 'waiting', 'middle', undefined],
  ]);
});

it.for([
  ['Parent', 'p'],
  ['Child', {}],
])('redrives a stuck child once by way of %s', async ([name, which]) => {
  const flow = await started(twoChildren, below(broken));
  flow.code.child = below(({ call }) => call('ask', () => 1));
  expect(await flow.act(redriveRuns, 'redrive', name, which)).toMatchObject({ count: 1, deadLettersRemoved: 1 });
  await flow.drain();
  expect(await flow.statusOf('Parent', 'p')).toBe('completed');
});

it.for([
  ['Parent', []],
  ['flows/Parent', ['Parent']],
  ['flows/Parent', ['Parent', 'Child']],
])('terminates all that is below %s with no turn of any run, with %j removed', async ([name, removed]) => {
  const flow = await started(twoChildren, below(broken));
  const operate = flow.without(...removed);
  const ended = await operate(terminateRuns, await operate(chooseRuns, 'terminate', name, {}));
  expect(ended).toMatchObject({ count: 1, children: 2, deliveriesClosed: 1 });
  const { runs } = await flow.operate(listRuns, 'Child', {});
  expect(runs.map(({ id, status, stuck }) => [id, status, stuck])).toEqual([
    ['first', 'completed', false],
    ['deep', 'terminated', false],
    ['middle', 'terminated', false],
  ]);
});

it('does not retire a workflow whose terminated run has yet to terminate its children', async () => {
  const flow = await started(twoChildren, below(waiting));
  await flow.run(runAccess(flow.runtime).terminate(flow.Parent, 'p'));
  const removed = flow.without('Parent');
  await expect(removed(planRetirement, 'Parent')).rejects.toMatchObject({ code: 'unfinished_runs' });
  await removed(terminateRuns, await removed(chooseRuns, 'terminate', 'flows/Parent', {}));
  expect(await removed(planRetirement, 'Parent')).toMatchObject({ unfinishedRuns: 0 });
  expect(await flow.statusOf('Child', 'deep')).toBe('terminated');
});

it('does not take a workflow that gets only tasks for a timer, whose rows are kept', async () => {
  const flow = await started(({ sleep }) => sleep('nap', '1d'), waiting);
  await flow.act(cancelRuns, 'cancel', 'Parent', 'p');
  await flow.drain();
  // As for a workflow that awaits nothing.
  for (const cursor of await flow.store.listCursors('flows'))
    if (cursor.eventName === Replied.name) await flow.store.deleteCursor(cursor);
  const removed = flow.without('Parent');
  const plan = await removed(planRetirement, 'Parent');
  expect([plan.keepsRows, await removed(retire, plan)]).toEqual([false, 1]);
});

const undoneByChild = ({ undo, kid, note }) => {
  undo(() => note('last'));
  undo(() => kid('refund'));
  return fail();
};

it("refuses to discard a child's answer, and skips the undo that it has stopped", async () => {
  const flow = await started(undoneByChild, fail);
  const discarding = flow.operate(discard, { subscription: 'Parent', ids: 'all' });
  await expect(discarding).rejects.toThrow('would never go on');
  await flow.operate(skip, 'Parent', 'p', await flow.operate(stuckUndo, 'Parent', 'p'));
  await flow.drain();
  expect([await flow.statusOf('Parent', 'p'), flow.lines()]).toEqual(['failed', ['last']]);
});

it('names the stuck child of an undo in place of skipping that undo', async () => {
  const flow = await started(undoneByChild, broken);
  await expect(flow.operate(stuckUndo, 'Parent', 'p')).rejects.toThrow('waits for Child "refund"');
});

it('refuses to discard the task that cancels a child, and says that the parent waits for it', async () => {
  const flow = await started(({ kid }) => kid('a'), waiting);
  flow.faults.commit = (forward, { writes }) =>
    writes.some(({ ref, next }) => ref?.aggregate === 'run.Child' && next.state.includes('cancelled'))
      ? down()
      : forward();
  await flow.act(cancelRuns, 'cancel', 'Parent', 'p');
  await flow.drain();
  flow.faults.commit = undefined;
  expect((await flow.operate(showRun, 'Parent', 'p')).standsAt).toBe('child "a" (being cancelled, Child "a" is stuck)');
  await expect(flow.operate(discard, { subscription: 'Child', ids: 'all' })).rejects.toThrow('would never go on');
  await flow.act(redriveRuns, 'redrive', 'Parent', 'p');
  await flow.drain();
  expect([await flow.statusOf('Parent', 'p'), flow.lines()]).toEqual(['cancelled', ['did a', 'undid a']]);
});

it('tries a deploy on parents and children', async () => {
  const parentRun = ({ kid }) => kid('a', 1);
  const flow = await started(parentRun, waiting);
  await flow.sweepAt(HOUR);
  const against = async (module) => {
    const { count, findings } = await flow.operate(checkRuns, assembleApp('app', [module], [Replied]));
    return [count, ...findings.map(({ code, affects }) => `${code} ${affects}`)];
  };
  expect(await against(flow.module)).toEqual([2]);
  expect(await against(family(parentRun, async () => 1).module)).toEqual([2, 'run_would_stick Child "a"']);
  expect(await against(family(({ kid }) => kid('b'), waiting).module)).toEqual([2, 'run_would_stick Parent "p"']);
  const withoutChild = defineModule('flows', { commands: [Note, Add], workflows: [flow.Parent] });
  expect(await against(withoutChild)).toEqual([2, 'run_would_stick Child "a"']);
});
