// Says how the runs stand whose tasks are in a trace.
import type { Run } from '../model/run.js';
import type { RunTask } from '../runtime/events/tasks.js';
import { journalIn, runIn, runRef } from '../runtime/state/journal.js';
import { chunked } from '../runtime/support/batching.js';
import { type SubscriptionRef, subjectOf } from '../runtime/support/records.js';
import type { RunningApp } from './ports.js';
import { type NamedRun, namedRun } from './run-family.js';
import { RUNS_AT_ONCE, workflowAt } from './stored-runs.js';

export interface TracedRun extends NamedRun, Pick<Run, 'status' | 'progress'> {
  readonly parent: NamedRun | undefined;
}

export interface TracedTask {
  readonly ref: SubscriptionRef;
  readonly task: RunTask;
}

/** Each once, in the order of their first tasks. One that has expired is left out. */
export async function tracedRuns(app: RunningApp, tasks: readonly TracedTask[]): Promise<TracedRun[]> {
  const keyOf = ({ ref, task }: TracedTask): string => `${subjectOf(ref)}/${task.start}`;
  const runs: TracedRun[] = [];
  for (const batch of chunked([...new Map(tasks.map((one) => [keyOf(one), one])).values()], RUNS_AT_ONCE)) {
    const stored = await app.store.getAggregates(batch.map(({ ref, task }) => runRef(ref, task.run)));
    for (const [at, { ref, task }] of batch.entries()) {
      const journal = journalIn(stored[at]);
      if (!journal.start || journal.start.meta.id !== task.start) continue;
      const { id, status, progress = journal.items } = runIn(task.run, journal) as Run;
      const parent = journal.parent && namedRun(app, ref, journal.parent);
      runs.push({ workflow: workflowAt(app, ref).name, id, status, progress, parent });
    }
  }
  return runs;
}
