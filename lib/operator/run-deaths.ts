// Finds the dead deliveries of a workflow's runs. A dead event names no run, so only tasks are among them.
import { tryReadEnvelope } from '../runtime/events/envelope.js';
import { runTaskOf } from '../runtime/events/tasks.js';
import type { RunningApp } from './ports.js';
import { rowsIn } from './rows.js';
import type { StoredWorkflow } from './stored-runs.js';
import { keyOf } from './tenants.js';
import type { Death } from './undo-failures.js';

export interface DeadTask {
  readonly eventId: string;
  readonly tool: string | undefined;
  /** The id of its aggregate, if it is an item of an `each`. */
  readonly item: string | undefined;
  readonly error: string | undefined;
}

export type DeadRow = Death & Pick<DeadTask, 'error'>;

/** By `keyOf` their run, oldest first. */
export async function deadTasks(
  app: RunningApp,
  { ref }: StoredWorkflow,
  most = Infinity,
): Promise<Map<string, DeadRow[]>> {
  let read = 0;
  const byRun = new Map<string, DeadRow[]>();
  for await (const batch of rowsIn(app, ref, { state: 'dead' })) {
    for (const { eventId, row } of batch) {
      const envelope = tryReadEnvelope(row.envelope);
      const task = envelope && runTaskOf(envelope);
      if (!task) continue;
      const run = { id: task.run, tenant: envelope.meta.tenant };
      const own = byRun.get(keyOf(run)) ?? [];
      own.push({ eventId, run, task, diedAt: row.due, error: row.error });
      byRun.set(keyOf(run), own);
    }
    read += batch.length;
    if (read >= most) break;
  }
  return byRun;
}

export function shownTask({ eventId, task, error }: DeadRow): DeadTask {
  return { eventId, tool: 'name' in task ? task.name : undefined, item: 'item' in task ? task.item : undefined, error };
}
