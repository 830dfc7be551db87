// Cancels, terminates or redrives runs. They are chosen first, so that an action keeps to those that were counted.
import type { Run } from '../model/run.js';
import { hasEnded, type Journal, readJournal, runIn } from '../runtime/state/journal.js';
import { inParallel } from '../runtime/support/concurrency.js';
import { cancelRun, noSuchRun, terminateRun } from '../runtime/workflows/control.js';
import type { Letter } from './dead-groups.js';
import { isoTime } from './names.js';
import type { Progress, RunningApp } from './ports.js';
import { deadTasks } from './run-deaths.js';
import { cleanUpTerminated, isClosedByTerminating, type Leftovers } from './run-termination.js';
import { type FoundRun, type RunFilter, runsThatFit } from './runs.js';
import { findStoredWorkflow, findWorkflow, type StoredWorkflow } from './stored-runs.js';

const CHANGES_AT_ONCE = 8;

export type RunAction = 'cancel' | 'terminate' | 'redrive';

const ACTIONS: Record<RunAction, { statuses?: readonly Run['status'][]; appliesTo(run: FoundRun): boolean }> = {
  cancel: { statuses: ['running', 'waiting'], appliesTo: ({ journal }) => !journal.ending },
  terminate: {
    // The client, or a command that was interrupted, may have left a terminated run that is not cleared up.
    statuses: ['running', 'waiting', 'undoing', 'terminated'],
    appliesTo: ({ journal, dead, expiresAt }) =>
      expiresAt === undefined || dead.some(({ task }) => isClosedByTerminating(journal, task)),
  },
  redrive: { appliesTo: ({ dead }) => dead.length > 0 },
};

export interface ChosenRun extends Pick<Run, 'id' | 'status'> {
  /** The id of its start event, which tells it from a later run with the same id. */
  readonly start: string | undefined;
  readonly dead: readonly Letter[];
}

export interface ChosenRuns {
  readonly workflow: StoredWorkflow;
  readonly runs: readonly ChosenRun[];
}

/** @param which an id, or a filter. A filter leaves out the runs to which the action would do nothing. */
export async function chooseRuns(
  app: RunningApp,
  action: RunAction,
  name: string,
  which: string | RunFilter,
): Promise<ChosenRuns> {
  // The other two need the workflow's code.
  const workflow = action === 'terminate' ? await findStoredWorkflow(app, name) : findWorkflow(app, name);
  if (typeof which === 'string') {
    const journal = await readJournal(app.store, workflow.ref, which);
    if (!journal.start) throw noSuchRun(workflow, which);
    const dead = action === 'redrive' ? (await deadTasks(app, workflow)).get(which) : undefined;
    return { workflow, runs: [chosen({ id: which, journal, dead: dead ?? [] })] };
  }
  const { statuses, appliesTo } = ACTIONS[action];
  const runs: ChosenRun[] = [];
  const filter = action === 'redrive' ? { ...which, stuck: true } : which;
  for await (const found of runsThatFit(app, workflow, filter, statuses)) {
    if (appliesTo(found) && runs.push(chosen(found)) === which.limit) break;
  }
  return { workflow, runs };
}

function chosen({ id, journal, dead }: FoundRun): ChosenRun {
  return {
    id,
    status: journal.status as Run['status'],
    start: journal.start?.meta.id,
    dead: dead.map(({ eventId, diedAt }) => ({ eventId, diedAt: isoTime(diedAt) })),
  };
}

export interface Ended {
  /** Each as it then is. One that has expired since it was chosen is left out. */
  readonly runs: readonly Run[];
  /** How many of them it has changed. */
  readonly count: number;
}

export function cancelRuns(app: RunningApp, choice: ChosenRuns, progress?: Progress): Promise<Ended> {
  return endRuns(app, choice, cancelRun, ({ ending }) => !ending, progress);
}

export async function terminateRuns(
  app: RunningApp,
  choice: ChosenRuns,
  progress?: Progress,
): Promise<Ended & Leftovers> {
  const ended = await endRuns(app, choice, terminateRun, (journal) => !hasEnded(journal), progress);
  const ids = ended.runs.filter(({ status }) => status === 'terminated').map(({ id }) => id);
  return { ...ended, ...(await cleanUpTerminated(app, choice.workflow, ids)) };
}

async function endRuns(
  app: RunningApp,
  { workflow, runs: choice }: ChosenRuns,
  end: typeof cancelRun,
  canEnd: (journal: Journal) => boolean,
  progress?: Progress,
): Promise<Ended> {
  const runs = new Map<string, Run>();
  let count = 0;
  await inParallel(choice, CHANGES_AT_ONCE, async ({ id, start }) => {
    const journal = await readJournal(app.store, workflow.ref, id);
    if (journal.start?.meta.id !== start) return;
    const run = canEnd(journal) ? await end(app, workflow, id) : (runIn(id, journal) as Run);
    runs.set(id, run);
    // It may have completed or failed by itself since it was read.
    const isEndedHere = run.status === 'terminated' || (['undoing', 'cancelled'].includes(run.status) && !run.error);
    if (canEnd(journal) && isEndedHere) count++;
    progress?.(count);
  });
  return { runs: choice.flatMap(({ id }) => runs.get(id) ?? []), count };
}
