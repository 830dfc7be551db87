// Which dead deliveries of a workflow can be discarded, and what their runs must be told.
import type { Envelope } from '../runtime/events/envelope.js';
import { runTaskOf } from '../runtime/events/tasks.js';
import { hasEnded, journalIn } from '../runtime/state/journal.js';
import { logOf, type RunLog } from '../runtime/state/run-log.js';
import type { Write } from '../runtime/support/records.js';
import { taskFor } from '../runtime/workflows/control.js';
import { entryFor } from '../runtime/workflows/run-delivery.js';
import type { OperatedSubscription, RunningApp } from './ports.js';
import { keyOf, labelOf, type RunKey, refOf } from './tenants.js';

export type Verdict =
  /** The task, if there is one, must commit together with the discard. */
  { readonly may: true; readonly task?: Write } | { readonly may: false; readonly reason: string };

/** Gives a function that judges one delivery. It reads each run once, since what may be discarded stays so. */
export function discardJudge(
  app: RunningApp,
  workflow: OperatedSubscription,
): (envelope: Envelope | undefined) => Promise<Verdict> {
  const logs = new Map<string, Promise<RunLog | undefined>>();
  const read = async (key: RunKey): Promise<RunLog | undefined> => {
    const stored = await app.store.getAggregate(refOf(workflow.ref, key));
    return stored && stored.expiresAt === undefined ? logOf(app.store, workflow.ref, journalIn(stored)) : undefined;
  };
  return async (envelope) => {
    const task = envelope && runTaskOf(envelope);
    if (!task || ['item', 'untaken', 'unfinished'].includes(task.kind)) return { may: true };
    const key = { id: task.run, tenant: envelope.meta.tenant };
    const run = labelOf(`the ${workflow.name} run`, key);
    if (task.kind === 'expire') return { may: false, reason: `the pages of ${run} would never expire` };
    const reading = logs.get(keyOf(key)) ?? read(key);
    logs.set(keyOf(key), reading);
    const log = await reading;
    if (!log || log.journal.start?.meta.id !== task.start) return { may: true };
    const needed = { may: false, reason: `${run} would never go on` } as const;
    if (!('name' in task)) return needed;
    const entry = entryFor(log, task);
    if (!entry) return { may: true };
    if (task.kind !== 'call' || entry.undo !== undefined || !log.journal.ending || hasEnded(log.journal)) return needed;
    return {
      may: true,
      task: taskFor(app, workflow, task.run, log.journal, { kind: 'discarded', name: task.name }).item,
    };
  };
}
