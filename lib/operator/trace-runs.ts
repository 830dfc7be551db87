// Says how the runs stand whose tasks are in a trace.
import type { Run } from '../model/run.js';
import type { RunTask } from '../runtime/events/tasks.js';
import { journalIn, runIn } from '../runtime/state/journal.js';
import { chunked } from '../runtime/support/batching.js';
import { type SubscriptionRef, subjectOf } from '../runtime/support/records.js';
import type { RunningApp } from './ports.js';
import { type NamedRun, namedRun } from './run-family.js';
import { RUNS_AT_ONCE, workflowAt } from './stored-runs.js';
import { refOf } from './tenants.js';

export interface TracedRun extends NamedRun, Pick<Run, 'status' | 'progress'> {
  readonly parent: NamedRun | undefined;
}

export interface TracedTask {
  readonly ref: SubscriptionRef;
  readonly task: RunTask;
  readonly tenant: string | undefined;
}

/** Each once, in the order of their first tasks. One that has expired is left out. */
export async function tracedRuns(app: RunningApp, tasks: readonly TracedTask[]): Promise<TracedRun[]> {
  const keyOf = ({ ref, task }: TracedTask): string => `${subjectOf(ref)}/${task.start}`;
  const runs: TracedRun[] = [];
  for (const batch of chunked([...new Map(tasks.map((one) => [keyOf(one), one])).values()], RUNS_AT_ONCE)) {
    const stored = await app.store.getAggregates(
      batch.map(({ ref, task, tenant }) => refOf(ref, { id: task.run, tenant })),
    );
    for (const [at, { ref, task, tenant }] of batch.entries()) {
      const journal = journalIn(stored[at]);
      if (!journal.start || journal.start.meta.id !== task.start) continue;
      const { id, status, progress = journal.items } = runIn(task.run, journal) as Run;
      const parent = journal.parent && namedRun(app, ref, journal.parent, tenant);
      runs.push({ workflow: workflowAt(app, ref).name, id, tenant, status, progress, parent });
    }
  }
  return runs;
}
