// Lists and shows the runs of workflows, and passes over an undo that is stuck.
import { findNamed } from '../model/app.js';
import { EventspineError } from '../model/errors.js';
import { RUN_STATUSES, type Run } from '../model/workflow.js';
import { tryReadEnvelope } from '../runtime/events/envelope.js';
import { runTaskOf } from '../runtime/events/tasks.js';
import type { Page } from '../runtime/ports.js';
import {
  hasEnded,
  type Journal,
  journalIn,
  runIn,
  runRef,
  runTypeOf,
  type ToolEntry,
} from '../runtime/state/journal.js';
import { logOf, readRunLog } from '../runtime/state/run-log.js';
import { chunked } from '../runtime/support/batching.js';
import { type SubscriptionRef, subjectOf } from '../runtime/support/records.js';
import { noSuchRun, skipUndo } from '../runtime/workflows/control.js';
import { isoTime } from './names.js';
import type { OperatedSubscription, RunningApp } from './ports.js';
import { redrive } from './repair.js';
import { rowsIn } from './rows.js';
import { readStanding } from './stands-at.js';
import { type Death, failuresOfUndo } from './undo-failures.js';

const PAGE = 100;

export interface ListedRun extends Run {
  readonly workflow: string;
  readonly startedAt: string;
  /** Whether one of its deliveries is dead. */
  readonly stuck: boolean;
  /** The tools that it is waiting for, in words. */
  readonly standsAt: string;
}

export interface DeadTask {
  readonly eventId: string;
  readonly tool: string | undefined;
  /** The id of its aggregate, if it is an item of an `each`. */
  readonly item: string | undefined;
  readonly error: string | undefined;
}

export interface ShownTool extends Pick<ToolEntry, 'name' | 'kind' | 'value' | 'refusal'> {
  readonly undo: boolean;
  readonly outcome: 'done' | 'refused' | 'timed out' | 'open' | 'left behind';
  readonly beganAt: string;
  readonly endedAt: string | undefined;
}

export interface ShownRun extends ListedRun {
  readonly version: number | undefined;
  readonly startEventId: string | undefined;
  readonly tools: readonly ShownTool[];
  readonly mailbox: readonly { readonly id: string; readonly type: string; readonly time: string }[];
  readonly untaken: NonNullable<Journal['untaken']>;
  /** How many undos it has registered, and which of them is running, counting from 1. */
  readonly undos: number;
  readonly undoing: number | undefined;
  readonly skippedUndos: number;
  readonly dead: readonly DeadTask[];
}

/** @param name as declared, or `module/name` */
export function findWorkflow({ subscriptions }: RunningApp, name: string): OperatedSubscription {
  const workflows = subscriptions.filter(({ startsOn }) => startsOn);
  return workflows.find(({ ref }) => subjectOf(ref) === name) ?? findNamed('workflow', workflows, name);
}

type StoredWorkflow = Pick<OperatedSubscription, 'name' | 'ref'>;

/** Runs outlive their workflow's declaration, so `module/name` also finds one that was removed and left runs behind. */
async function findStoredWorkflow(app: RunningApp, name: string): Promise<StoredWorkflow> {
  const [, module, subscription] = /^([\w-]+)\/([\w-]+)$/.exec(name) ?? [];
  if (module && subscription && !app.subscriptions.some(({ ref }) => subjectOf(ref) === name)) {
    const ref = { module, subscription };
    for await (const ids of idsWith(app, ref, ['unstarted', ...RUN_STATUSES])) {
      if (ids.length > 0) return { name, ref };
    }
  }
  return findWorkflow(app, name);
}

type DeadRow = Death & Pick<DeadTask, 'error'>;

/** By the id of their run, oldest first. */
async function deadTasks(app: RunningApp, { ref }: StoredWorkflow, most = Infinity): Promise<Map<string, DeadRow[]>> {
  let read = 0;
  const byRun = new Map<string, DeadRow[]>();
  for await (const batch of rowsIn(app, ref, { state: 'dead' })) {
    for (const { eventId, row } of batch) {
      const envelope = tryReadEnvelope(row.envelope);
      const task = envelope && runTaskOf(envelope);
      if (!task) continue;
      const own = byRun.get(task.run) ?? [];
      own.push({ eventId, task, diedAt: row.due, error: row.error });
      byRun.set(task.run, own);
    }
    read += batch.length;
    if (read >= most) break;
  }
  return byRun;
}

function shownTask({ eventId, task, error }: DeadRow): DeadTask {
  return { eventId, tool: 'name' in task ? task.name : undefined, item: 'item' in task ? task.item : undefined, error };
}

function listed({ name }: StoredWorkflow, id: string, journal: Journal, stuck: boolean): ListedRun | undefined {
  const run = runIn(id, journal);
  return run && { workflow: name, ...run, startedAt: journal.start?.meta.time ?? '', stuck, standsAt: '' };
}

export interface RunFilter {
  readonly status?: Run['status'] | undefined;
  readonly stuck?: boolean | undefined;
  /** For each workflow. */
  readonly limit: number;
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
    const dead = await deadTasks(app, workflow);
    const own = new Map<string, ListedRun>();
    const statuses = filter.status ? [filter.status] : RUN_STATUSES;
    for await (const ids of filter.stuck ? chunked([...dead.keys()], PAGE) : idsWith(app, workflow.ref, statuses)) {
      const stored = await app.store.getAggregates(ids.map((id) => runRef(workflow.ref, id)));
      for (const [index, id] of ids.entries()) {
        const journal = journalIn(stored[index]);
        const run = listed(workflow, id, journal, dead.has(id));
        // The index may be behind, so the journal decides.
        if (!run || run.status !== (filter.status ?? run.status)) continue;
        const log =
          hasEnded(journal) || own.size >= filter.limit ? undefined : await logOf(app.store, workflow.ref, journal);
        own.set(id, log ? { ...run, standsAt: await readStanding(app, workflow.ref, log) } : run);
      }
      if (own.size > filter.limit) break;
    }
    more ||= own.size > filter.limit;
    runs.push(...[...own.values()].slice(0, filter.limit));
  }
  return { runs, more };
}

/** A run that has not started counts if events are waiting for it. The workflow need not be declared. */
export async function countUnfinishedRuns(app: RunningApp, ref: SubscriptionRef): Promise<number> {
  const unfinished = new Set<string>();
  for await (const ids of idsWith(app, ref, ['unstarted', 'running', 'waiting', 'undoing'])) {
    const stored = await app.store.getAggregates(ids.map((id) => runRef(ref, id)));
    for (const [index, id] of ids.entries()) {
      const journal = journalIn(stored[index]);
      // A mailbox that has been emptied has an expiry.
      if (journal.start ? !hasEnded(journal) : stored[index] && stored[index].expiresAt === undefined)
        unfinished.add(id);
    }
  }
  return unfinished.size;
}

async function* idsWith(
  { store }: RunningApp,
  ref: SubscriptionRef,
  statuses: readonly Journal['status'][],
): AsyncGenerator<readonly string[]> {
  for (const by of statuses) {
    for (let [after, more]: [string | undefined, boolean] = [undefined, true]; more; ) {
      const page: Page<string> = await store.listAggregateIds({ ...runTypeOf(ref), by }, after, PAGE);
      yield page.items;
      [after, more] = [page.items.at(-1), page.more];
    }
  }
}

/** @param mostDead how many of the workflow's dead deliveries to read, oldest first, in search of this run's */
export async function showRun(app: RunningApp, name: string, id: string, mostDead = Infinity): Promise<ShownRun> {
  const workflow = await findStoredWorkflow(app, name);
  const log = await readRunLog(app.store, workflow.ref, id);
  const { journal } = log;
  const dead = (await deadTasks(app, workflow, mostDead)).get(id) ?? [];
  const mailbox = log.mailbox.flatMap((letter) =>
    'meta' in letter ? [{ id: letter.meta.id, type: letter.meta.type, time: letter.meta.time }] : [],
  );
  const run = listed(workflow, id, journal, dead.length > 0);
  if (!run) {
    const error = noSuchRun(workflow, id);
    if (mailbox.length > 0)
      error.message += ` These events wait for it to start: ${mailbox.map((event) => event.id).join(', ')}.`;
    throw error;
  }
  const tools = log.tools.map((entry): ShownTool => {
    const { name: tool, kind, value, refusal, began, ended } = entry;
    const finished = refusal ? 'refused' : kind === 'waitFor' && value === undefined ? 'timed out' : 'done';
    const outcome = ended === undefined ? (log.isOpen(entry) ? 'open' : 'left behind') : finished;
    return {
      name: tool,
      kind,
      undo: entry.undo !== undefined,
      outcome,
      beganAt: isoTime(began),
      endedAt: ended === undefined ? undefined : isoTime(ended),
      value: kind === 'each' && value ? { ...value, discardedIds: log.discardedBy(tool) } : value,
      refusal,
    };
  });
  const { version, start, untaken = { count: 0, latest: [] }, skipped = [] } = journal;
  return {
    ...run,
    standsAt: await readStanding(app, workflow.ref, log),
    version,
    startEventId: start?.meta.id,
    tools,
    mailbox,
    untaken,
    undos: journal.undos ?? 0,
    undoing: journal.undoing === undefined ? undefined : journal.undoing + 1,
    skippedUndos: skipped.length,
    dead: dead.map(shownTask),
  };
}

/**
 * The number of the undo at which a run is stuck, and the dead deliveries that skipping it settles: first the undo's
 * failures, then any other turns. Throws if it is not stuck at one.
 */
export async function stuckUndo(
  app: RunningApp,
  name: string,
  id: string,
): Promise<{ undo: number; dead: DeadTask[] }> {
  const workflow = findWorkflow(app, name);
  const log = await readRunLog(app.store, workflow.ref, id);
  const { journal } = log;
  const { start, undoing } = journal;
  if (!start) throw noSuchRun(workflow, id);
  const dead = (await deadTasks(app, workflow)).get(id) ?? [];
  const failures = undoing === undefined ? [] : await failuresOfUndo(app, workflow.ref, log, dead);
  if (undoing !== undefined && failures.length > 0) {
    const turns = dead.filter(({ task }) => task.kind === 'turn');
    return { undo: undoing, dead: [...new Set([...failures, ...turns])].map(shownTask) };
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
