// Lists and shows the runs of workflows.
import { RUN_STATUSES, type Run } from '../model/run.js';
import type { TenantOption } from '../model/tenant.js';
import { hasEnded, type Journal, journalIn, runIn, type ToolEntry } from '../runtime/state/journal.js';
import { logOf, type RunLog } from '../runtime/state/run-log.js';
import { chunked } from '../runtime/support/batching.js';
import { readActivities } from './call-activity.js';
import { isoTime } from './names.js';
import type { RunningApp } from './ports.js';
import { type DeadRow, type DeadTask, deadTasks, shownTask } from './run-deaths.js';
import { type NamedRun, namedRun, type StuckChild, stuckChildren } from './run-family.js';
import { readStanding, toolsOf } from './stands-at.js';
import {
  findStoredWorkflow,
  journalOf,
  noSuchRun,
  RUNS_AT_ONCE,
  readRuns,
  runsWith,
  type StoredWorkflow,
} from './stored-runs.js';
import { hasTenants, isOfTenant, keyOf, type RunKey, tenantNeeded } from './tenants.js';

/** How many of a run's tools, and of the events in its mailbox, a person is shown at first. */
export const MOST_SHOWN = 200;

export interface ListedRun extends Run, TenantOption {
  readonly workflow: string;
  readonly startedAt: string;
  readonly hasEnded: boolean;
  /** Whether a delivery of its own, or of a run below it, is dead. If the run has ended, that holds nothing up. */
  readonly stuck: boolean;
  /** The tools that it is waiting for, in words. */
  readonly standsAt: string;
}

export interface ShownTool extends Pick<ToolEntry, 'name' | 'kind' | 'value' | 'refusal'> {
  readonly undo: boolean;
  readonly outcome: 'done' | 'refused' | 'timed out' | 'called off' | 'open' | 'dropped' | 'left behind';
  readonly beganAt: string;
  readonly endedAt: string | undefined;
  /** For an open call: that it is running, or the kind of limit that it waits for. */
  readonly activity?: string | undefined;
  /** The run that a `child` has started. */
  readonly child?: NamedRun | undefined;
}

export interface ShownRun extends ListedRun {
  readonly version: number | undefined;
  readonly startEventId: string | undefined;
  /** For a child, its parent and its name there. */
  readonly parent: (NamedRun & { readonly tool: string }) | undefined;
  /** How far its `each`s have got. */
  readonly items: Journal['items'];
  readonly tools: readonly ShownTool[];
  readonly mailbox: readonly { readonly id: string; readonly type: string; readonly time: string }[];
  /** These include the tools and events that a limit has left out. */
  readonly toolCount: number;
  readonly mailboxCount: number;
  readonly untaken: NonNullable<Journal['untaken']>;
  /** How many undos it has registered, and which of them is running, counting from 1. */
  readonly undos: number;
  readonly undoing: number | undefined;
  readonly undoName: string | undefined;
  readonly skippedUndos: number;
  readonly dead: readonly DeadTask[];
  /** The runs below it, at any depth, that have dead deliveries. */
  readonly stuckChildren: readonly (Omit<StuckChild, 'dead' | 'above'> & Pick<ShownRun, 'dead'>)[];
}

export interface RunFilter extends TenantOption {
  readonly status?: Run['status'] | undefined;
  readonly stuck?: boolean | undefined;
  /** It started at or after `since`, and before `before`. Both are epoch milliseconds. */
  readonly since?: number | undefined;
  readonly before?: number | undefined;
  /** For each workflow. */
  readonly limit?: number | undefined;
}

/** A run that has started. */
export interface FoundRun extends RunKey {
  readonly journal: Journal;
  readonly dead: readonly DeadRow[];
  readonly below: readonly StuckChild[];
  /** It is set once the run has ended and needs no more turns. */
  readonly expiresAt?: number | undefined;
}

/** Gives each once, and takes no notice of `limit`. Unless `stuck` is set, they are in the order of `statuses`, then of tenants and ids. */
export async function* runsThatFit(
  app: RunningApp,
  workflow: StoredWorkflow,
  { status, stuck, tenant, since = -Infinity, before = Infinity }: RunFilter,
  statuses: readonly Run['status'][] = RUN_STATUSES,
): AsyncGenerator<FoundRun> {
  const dead = await deadTasks(app, workflow);
  const below = await stuckChildren(app, workflow);
  const stuckRuns = [
    ...[...dead.values()].flatMap(([first]) => first?.run ?? []),
    ...[...below].flatMap(([key, [first]]) => (first && !dead.has(key) ? first.above : [])),
  ].filter((run) => isOfTenant(run, tenant));
  const wanted = statuses.filter((one) => one === (status ?? one));
  const seen = new Set<string>();
  for await (const runs of stuck ? chunked(stuckRuns, RUNS_AT_ONCE) : runsWith(app, workflow.ref, wanted, tenant)) {
    const stored = await readRuns(app, workflow.ref, runs);
    for (const [index, run] of runs.entries()) {
      const [key, journal] = [keyOf(run), journalIn(stored[index])];
      // The index may be behind, so the journal decides.
      if (!journal.start || seen.has(key) || !wanted.some((one) => one === journal.status)) continue;
      const startedAt = Date.parse(journal.start.meta.time);
      if (startedAt < since || startedAt >= before) continue;
      seen.add(key);
      yield {
        ...run,
        journal,
        dead: dead.get(key) ?? [],
        below: below.get(key) ?? [],
        expiresAt: stored[index]?.expiresAt,
      };
    }
  }
}

function listed({ name }: StoredWorkflow, { id, tenant, journal, dead, below }: FoundRun, standsAt: string): ListedRun {
  const [run, startedAt] = [runIn(id, journal) as Run, journal.start?.meta.time ?? ''];
  return {
    workflow: name,
    tenant,
    ...run,
    startedAt,
    hasEnded: hasEnded(journal),
    stuck: dead.length + below.length > 0,
    standsAt,
  };
}

/** Unfinished runs come first, and those of one status are in the order of their ids. */
export async function listRuns(
  app: RunningApp,
  name: string | undefined,
  filter: RunFilter,
): Promise<{ runs: ListedRun[]; more: boolean }> {
  const runs: ListedRun[] = [];
  let more = false;
  for (const workflow of name === undefined
    ? app.subscriptions.filter(({ startsOn }) => startsOn)
    : [await findStoredWorkflow(app, name)]) {
    const end = runs.length + (filter.limit ?? Infinity);
    for await (const found of runsThatFit(app, workflow, filter)) {
      if (runs.length >= end) {
        more = true;
        break;
      }
      const log = hasEnded(found.journal) ? undefined : await logOf(app.store, workflow.ref, found.journal);
      runs.push(
        listed(workflow, found, log ? await readStanding(app, workflow.ref, log, found.dead, found.below) : ''),
      );
    }
  }
  return { runs, more };
}

export interface ShowOptions extends TenantOption {
  /** The most tools to show, and the most events of the mailbox. */
  readonly limit?: number | undefined;
  /** How many of the workflow's dead deliveries to read, oldest first, in search of this run's. */
  readonly mostDead?: number;
}

export async function showRun(
  app: RunningApp,
  name: string,
  id: string,
  { tenant, limit = Infinity, mostDead }: ShowOptions = {},
): Promise<ShownRun> {
  const workflow = await findStoredWorkflow(app, name);
  const run = { id, tenant };
  const log = await logOf(app.store, workflow.ref, await journalOf(app, workflow.ref, run));
  const { journal } = log;
  const dead = (await deadTasks(app, workflow, mostDead)).get(keyOf(run)) ?? [];
  const below = (await stuckChildren(app, workflow, mostDead)).get(keyOf(run)) ?? [];
  const mailbox = log.mailbox.flatMap((letter) =>
    'meta' in letter ? [{ id: letter.meta.id, type: letter.meta.type, time: letter.meta.time }] : [],
  );
  const { version, start, parent, items, untaken = { count: 0, latest: [] }, skipped = [] } = journal;
  if (!start) {
    // A run from before the app had tenants has none, and is shown.
    if (tenant === undefined && hasTenants(app)) throw tenantNeeded(`run of ${workflow.name}`);
    const error = noSuchRun(workflow, run);
    if (mailbox.length > 0)
      error.message += ` These events wait for it to start: ${mailbox.map((event) => event.id).join(', ')}.`;
    throw error;
  }
  const undoing = hasEnded(journal) ? undefined : journal.undoing;
  // Those with a dead delivery matter most, then the open ones, then the latest.
  const shown = new Set(
    [...new Set([...toolsOf(log, dead, below), ...log.allOpen, ...log.tools.toReversed()])].slice(0, limit),
  );
  const open = [...shown].filter((entry) => log.isOpen(entry));
  const activities = await readActivities(app, workflow.ref, open);
  return {
    ...listed(workflow, { ...run, journal, dead, below }, await readStanding(app, workflow.ref, log, dead, below)),
    version,
    startEventId: start.meta.id,
    parent: parent && { ...namedRun(app, workflow.ref, parent, tenant), tool: parent.name },
    items,
    tools: log.tools
      .filter((entry) => shown.has(entry))
      .map((entry) => ({
        ...shownTool(log, entry, activities.get(entry)),
        child: entry.child && namedRun(app, workflow.ref, entry.child, tenant),
      })),
    toolCount: log.tools.length,
    mailbox: mailbox.slice(0, limit),
    mailboxCount: mailbox.length,
    untaken,
    undos: journal.undos ?? 0,
    undoing: undoing === undefined ? undefined : undoing + 1,
    undoName: undoing === undefined ? undefined : journal.undoName,
    skippedUndos: skipped.length,
    dead: dead.map(shownTask),
    stuckChildren: below.map(({ above: _, ...child }) => ({ ...child, dead: child.dead.map(shownTask) })),
  };
}

function shownTool(log: RunLog, entry: ToolEntry, activity: string | undefined): ShownTool {
  const { name, kind, value, refusal, began, ended } = entry;
  return {
    name,
    kind,
    undo: entry.undo !== undefined,
    outcome: outcomeOf(log, entry),
    beganAt: isoTime(began),
    endedAt: ended === undefined ? undefined : isoTime(ended),
    value: kind === 'each' && value ? { ...value, discardedIds: log.discardedBy(name) } : value,
    refusal,
    activity,
  };
}

function outcomeOf(log: RunLog, entry: ToolEntry): ShownTool['outcome'] {
  const { kind, value, refusal, dropped, ended, until = Infinity } = entry;
  if (dropped) return 'dropped';
  if (ended === undefined) return log.isOpen(entry) ? 'open' : 'left behind';
  if (refusal) return 'refused';
  if (kind !== 'waitFor' || value !== undefined) return 'done';
  // Only `unless` ends a wait early without an event.
  return ended < until ? 'called off' : 'timed out';
}
