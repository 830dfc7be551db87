// Passes over an undo that is stuck.
import { EventspineError } from '../model/errors.js';
import type { Run } from '../model/run.js';
import { readRunLog } from '../runtime/state/run-log.js';
import { noSuchRun, skipUndo } from '../runtime/workflows/control.js';
import type { RunningApp } from './ports.js';
import { redrive } from './repair.js';
import { type DeadTask, deadTasks, shownTask } from './run-deaths.js';
import { stuckChildren } from './run-family.js';
import { findWorkflow } from './stored-runs.js';
import { failuresOfUndo } from './undo-failures.js';

/**
 * The number of the undo at which a run is stuck, and the dead deliveries that skipping it settles: first the undo's
 * failures, then any other turns. Throws if it is not stuck at one.
 */
export async function stuckUndo(
  app: RunningApp,
  name: string,
  id: string,
): Promise<{ undo: number; undoName: string | undefined; dead: DeadTask[] }> {
  const workflow = findWorkflow(app, name);
  const log = await readRunLog(app.store, workflow.ref, id);
  const { journal } = log;
  const { start, undoing } = journal;
  if (!start) throw noSuchRun(workflow, id);
  const dead = (await deadTasks(app, workflow)).get(id) ?? [];
  const failures = undoing === undefined ? [] : await failuresOfUndo(app, workflow.ref, log, dead);
  if (undoing !== undefined && failures.length > 0) {
    const turns = dead.filter(({ task }) => task.kind === 'turn');
    return { undo: undoing, undoName: journal.undoName, dead: [...new Set([...failures, ...turns])].map(shownTask) };
  }
  const child = (await stuckChildren(app, workflow)).get(id)?.[0];
  if (child) {
    const stuck = `${child.workflow} ${JSON.stringify(child.id)}`;
    throw new EventspineError(
      'not_stuck',
      `${name} ${JSON.stringify(id)} waits for ${stuck}, and it is that run which is stuck. Redrive it, skip its undo or terminate it.`,
    );
  }
  const advice =
    undoing !== undefined && dead.length > 0 ? " Its dead deliveries are not this undo's. Redrive them." : '';
  throw new EventspineError(
    'not_stuck',
    `${name} ${JSON.stringify(id)} is not stuck at an undo, and only an undo can be skipped.${advice}`,
  );
}

/** The dead deliveries are redriven, and find nothing left to do for that undo. */
export async function skip(
  app: RunningApp,
  name: string,
  id: string,
  { undo, dead }: { undo: number; dead: readonly DeadTask[] },
): Promise<Run> {
  const run = await skipUndo(app, findWorkflow(app, name), id, undo);
  await redrive(app, { subscription: name, ids: dead.map(({ eventId }) => eventId) });
  return run;
}
