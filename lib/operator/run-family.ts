// Finds the parents and children of runs.
import { hasEnded, type Journal, journalIn, type RunLink, runRef } from '../runtime/state/journal.js';
import { logOf } from '../runtime/state/run-log.js';
import { chunked } from '../runtime/support/batching.js';
import { type SubscriptionRef, subjectOf } from '../runtime/support/records.js';
import type { RunningApp } from './ports.js';
import { type DeadRow, deadTasks } from './run-deaths.js';
import { RUNS_AT_ONCE, type StoredWorkflow, unansweredChildren, workflowAt } from './stored-runs.js';

/** A run, as `runs show` takes it. */
export interface NamedRun {
  readonly workflow: string;
  readonly id: string;
}

/** A run that has dead deliveries, as one of the runs above it sees it. */
export interface StuckChild extends NamedRun {
  /** The name of the `child` that is this run, or leads to it. */
  readonly tool: string;
  readonly dead: readonly DeadRow[];
}

/** @param own the workflow of the run that holds the link */
export function namedRun(app: RunningApp, own: SubscriptionRef, { workflow, run }: RunLink): NamedRun {
  return { workflow: workflowAt(app, { module: own.module, subscription: workflow }).name, id: run };
}

/**
 * The stuck runs at any depth below a workflow's unfinished runs, by the ids of those. It only reads.
 * @param most how many dead deliveries to read of each workflow that can be a child
 */
export async function stuckChildren(
  app: RunningApp,
  { ref }: StoredWorkflow,
  most?: number,
): Promise<Map<string, StuckChild[]>> {
  const found = new Map<string, StuckChild[]>();
  const parentOf = parentReader(app, ref.module);
  // Only a workflow that no event starts can be a child.
  const candidates = app.subscriptions.filter((one) => one.ref.module === ref.module && one.startsOn?.length === 0);
  for (const workflow of candidates) {
    for (const batch of chunked([...(await deadTasks(app, workflow, most))], RUNS_AT_ONCE)) {
      const stored = await app.store.getAggregates(batch.map(([id]) => runRef(workflow.ref, id)));
      for (const [at, [id, all]] of batch.entries()) {
        const journal = journalIn(stored[at]);
        const dead = all.filter(({ task }) => task.start === journal.start?.meta.id);
        if (dead.length === 0 || hasEnded(journal)) continue;
        for (let link = journal.parent; link; ) {
          const parent = await parentOf(link);
          if (parent.start?.meta.id !== link.start || hasEnded(parent)) break;
          if (link.workflow === ref.subscription) {
            const below = found.get(link.run) ?? [];
            below.push({ workflow: workflow.name, id, tool: link.name, dead });
            found.set(link.run, below);
          }
          link = parent.parent;
        }
      }
    }
  }
  return found;
}

/** Thousands of children may share a parent, so it reads each once. */
function parentReader({ store }: RunningApp, module: string): (link: RunLink) => Promise<Journal> {
  const known = new Map<string, Journal>();
  return async ({ workflow, run }) => {
    const key = `${workflow}/${run}`;
    const journal =
      known.get(key) ?? journalIn(await store.getAggregate(runRef({ module, subscription: workflow }, run)));
    known.set(key, journal);
    return journal;
  };
}

export interface Children {
  readonly workflow: StoredWorkflow;
  readonly links: RunLink[];
}

/** The children that the terminated ones of these runs have left open, by their workflow. */
export async function childrenLeftBy(
  app: RunningApp,
  ref: SubscriptionRef,
  ids: readonly string[],
): Promise<Children[]> {
  const found = new Map<string, Children>();
  for (const batch of chunked(ids, RUNS_AT_ONCE)) {
    for (const stored of await app.store.getAggregates(batch.map((id) => runRef(ref, id)))) {
      const journal = journalIn(stored);
      if (journal.status !== 'terminated') continue;
      for (const link of unansweredChildren(await logOf(app.store, ref, journal))) {
        const own = { module: ref.module, subscription: link.workflow };
        const children = found.get(subjectOf(own)) ?? { workflow: workflowAt(app, own), links: [] };
        children.links.push(link);
        found.set(subjectOf(own), children);
      }
    }
  }
  return [...found.values()];
}
