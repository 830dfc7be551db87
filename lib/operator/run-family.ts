// Finds the parents and children of runs.
import { hasEnded, type Journal, journalIn, type RunLink } from '../runtime/state/journal.js';
import { logOf } from '../runtime/state/run-log.js';
import { chunked } from '../runtime/support/batching.js';
import { type SubscriptionRef, subjectOf } from '../runtime/support/records.js';
import type { RunningApp } from './ports.js';
import { type DeadRow, deadTasks } from './run-deaths.js';
import {
  journalOf,
  RUNS_AT_ONCE,
  readRuns,
  type StoredWorkflow,
  unansweredChildren,
  workflowAt,
} from './stored-runs.js';
import { keyOf, type RunKey } from './tenants.js';

/** A run, as `runs show` takes it. */
export interface NamedRun extends RunKey {
  readonly workflow: string;
}

/** A run that has dead deliveries, as one of the runs above it sees it. */
export interface StuckChild extends NamedRun {
  /** The name of the `child` that is this run, or leads to it. */
  readonly tool: string;
  /** The run above it that has that `child`. */
  readonly above: RunKey;
  readonly dead: readonly DeadRow[];
}

/** @param own the workflow of the run that holds the link. A whole family has one tenant. */
export function namedRun(
  app: RunningApp,
  own: SubscriptionRef,
  { workflow, run }: RunLink,
  tenant: string | undefined,
): NamedRun {
  return { workflow: workflowAt(app, { module: own.module, subscription: workflow }).name, id: run, tenant };
}

/**
 * The stuck runs at any depth below a workflow's unfinished runs, by `keyOf` those. It only reads.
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
    for (const batch of chunked([...(await deadTasks(app, workflow, most)).values()], RUNS_AT_ONCE)) {
      const runs = batch.map(([first]) => (first as DeadRow).run);
      const stored = await readRuns(app, workflow.ref, runs);
      for (const [at, all] of batch.entries()) {
        const { id, tenant } = runs[at] as RunKey;
        const journal = journalIn(stored[at]);
        const dead = all.filter(({ task }) => task.start === journal.start?.meta.id);
        if (dead.length === 0 || hasEnded(journal)) continue;
        for (let link = journal.parent; link; ) {
          const parent = await parentOf(link, tenant);
          if (parent.start?.meta.id !== link.start || hasEnded(parent)) break;
          if (link.workflow === ref.subscription) {
            const above = { id: link.run, tenant };
            const below = found.get(keyOf(above)) ?? [];
            below.push({ workflow: workflow.name, id, tenant, tool: link.name, above, dead });
            found.set(keyOf(above), below);
          }
          link = parent.parent;
        }
      }
    }
  }
  return found;
}

/** Thousands of children may share a parent, so it reads each once. */
function parentReader(
  app: RunningApp,
  module: string,
): (link: RunLink, tenant: string | undefined) => Promise<Journal> {
  const known = new Map<string, Journal>();
  return async ({ workflow, run: id }, tenant) => {
    const key = `${workflow}/${keyOf({ id, tenant })}`;
    const journal = known.get(key) ?? (await journalOf(app, { module, subscription: workflow }, { id, tenant }));
    known.set(key, journal);
    return journal;
  };
}

export interface Children {
  readonly workflow: StoredWorkflow;
  readonly runs: (RunKey & Pick<RunLink, 'start'>)[];
}

/** The children that the terminated ones of these runs have left open, by their workflow. */
export async function childrenLeftBy(
  app: RunningApp,
  ref: SubscriptionRef,
  runs: readonly RunKey[],
): Promise<Children[]> {
  const found = new Map<string, Children>();
  for (const batch of chunked(runs, RUNS_AT_ONCE)) {
    for (const [at, stored] of (await readRuns(app, ref, batch)).entries()) {
      const journal = journalIn(stored);
      if (journal.status !== 'terminated') continue;
      for (const link of unansweredChildren(await logOf(app.store, ref, journal))) {
        const own = { module: ref.module, subscription: link.workflow };
        const children = found.get(subjectOf(own)) ?? { workflow: workflowAt(app, own), runs: [] };
        children.runs.push({ id: link.run, tenant: batch[at]?.tenant, start: link.start });
        found.set(subjectOf(own), children);
      }
    }
  }
  return [...found.values()];
}
