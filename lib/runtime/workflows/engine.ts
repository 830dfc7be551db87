// What each kind of delivery brings to a run.
import { EventspineError } from '../../model/errors.js';
import type { WorkflowReaction } from '../../model/reaction.js';
import type { Received } from '../../model/selector.js';
import { isRejection } from '../../model/verdicts.js';
import { runCommandReaction } from '../delivery/command/command-reaction.js';
import { type Attempt, type Consumer, type Delivery, finishRow, subscriptionRef } from '../delivery/delivery.js';
import { handlerTools, runHandler } from '../delivery/handler/handler-reaction.js';
import { shortened } from '../delivery/protocol.js';
import type { Engine } from '../delivery/reactions.js';
import { receive } from '../events/receiving.js';
import { type RunTask, runTaskOf, taskOf } from '../events/tasks.js';
import { hasEnded, type Journal, readJournal, runRef, type ToolEntry } from '../state/journal.js';
import { readersOf } from '../state/readers.js';
import { toJson } from '../support/validation.js';
import { callFailure } from './call-failures.js';
import type { CommitStage } from './commit-stage.js';
import { type Brought, codeFor, commitTurn, labelOf, type RunDelivery } from './commit-turn.js';
import { look } from './each.js';
import { bytesOf, checkRoom, finish, openEntries, openEntry, type ToolOutcome } from './entries.js';
import { post, postTimeout } from './mailbox.js';
import { findRequest } from './replay.js';
import type { RequestOf } from './requests.js';

type TaskOf<Kind extends RunTask['kind']> = Extract<RunTask, { kind: Kind }>;

const MOVED_ON = 'the run no longer waits for it';

export const engine: Engine = (workflow, consumer, delivery) => ({
  run: (attempt) => deliver(workflow, consumer, delivery, attempt),
  async target() {
    const task = runTaskOf(delivery);
    // Deliveries with one target take turns, and calls and items must run side by side.
    if (task?.kind === 'call' || task?.kind === 'item') return undefined;
    return runRef(
      subscriptionRef(consumer.subscriber),
      task?.run ?? idOf(workflow, await receive(consumer.subscriber, delivery)),
    );
  },
});

function idOf(workflow: WorkflowReaction, received: Received): unknown {
  return (workflow.awaits.find(({ event }) => event.name === received.type) ?? workflow).id(received);
}

async function deliver(
  workflow: WorkflowReaction,
  consumer: Consumer,
  delivery: Delivery,
  attempt: Attempt,
): Promise<string> {
  const { subscriber } = consumer;
  const [outer, task] = [taskOf(delivery), runTaskOf(delivery)];
  if (!outer) {
    const id = idOf(workflow, await receive(subscriber, delivery));
    if (id === undefined || id === null)
      return finishRow(consumer, delivery, attempt, { status: 'skipped', reason: 'it is for no run' });
    const run = { workflow, consumer, delivery, attempt, id: runRef(subscriptionRef(subscriber), id).id };
    return commitTurn(run, (stage) =>
      stage.awaits.includes(delivery.meta.type) ? bringEvent(run, stage) : bringStart(run, stage),
    );
  }
  const run = { workflow, consumer, delivery, attempt, id: task?.run ?? '' };
  switch (task?.kind) {
    case 'turn':
      return commitTurn(run, ({ journal }) => (journal.start ? { next: 'turn' } : { next: 'skip', reason: MOVED_ON }));
    case 'call':
      if (outer.kind !== 'fallback') return runCall(run, task);
      return answerCall(run, task, { refusal: callFailure(task.name, outer.error.message) });
    case 'wake':
      return withEntry(run, task, (stage, entry) => {
        if (entry.kind === 'sleep') finish(stage.journal, entry, {}, stage.now);
        else if (!postTimeout(stage, entry, delivery.notBefore)) return { next: 'nothing' };
        return { next: 'turn' };
      });
    case 'look':
      return withEntry(run, task, async (stage, entry) => ({
        next: (await look(stage, entry, task.waitedMs)) ? 'turn' : 'nothing',
      }));
    case 'item':
      return runItem(run, task);
    case 'untaken':
      return runUntaken(run, task);
    case 'unstarted':
      return commitTurn(run, ({ journal }) =>
        journal.start ? { next: 'skip', reason: 'the run has started' } : { next: 'give up events' },
      );
    default:
      throw new EventspineError('unexpected_event', `The workflow ${subscriber.name} does not know this task.`);
  }
}

function bringStart({ workflow, delivery: { meta, data } }: RunDelivery, { journal }: CommitStage): Brought {
  if (journal.start)
    return { next: 'skip', reason: 'a run with this id has been started before', metric: 'RepeatedStarts' };
  Object.assign(journal, { start: { meta, data }, version: workflow.version, hops: meta.hops + 1 });
  return { next: 'turn' };
}

function bringEvent(run: RunDelivery, stage: CommitStage): Brought {
  const { meta, data } = run.delivery;
  post(stage, labelOf(run), { meta, data });
  return { next: openEntries(stage.journal).some(({ kind }) => kind === 'waitFor') ? 'turn' : 'nothing' };
}

function entryFor(journal: Journal, { name, start }: RunTask & { name: string }): ToolEntry | undefined {
  return journal.start?.meta.id === start && !hasEnded(journal) ? openEntry(journal, name) : undefined;
}

function withEntry(
  run: RunDelivery,
  task: RunTask & { name: string },
  bring: (stage: CommitStage, entry: ToolEntry) => Promise<Brought> | Brought,
): Promise<string> {
  return commitTurn(run, (stage) => {
    const entry = entryFor(stage.journal, task);
    return entry ? bring(stage, entry) : { next: 'skip', reason: MOVED_ON };
  });
}

/** The function of a call or an `each`, which only a replay can give. Undefined if the run has left that tool behind. */
async function requestFor<Kind extends 'call' | 'each'>(
  run: RunDelivery,
  task: TaskOf<'call' | 'item'>,
): Promise<{ request: RequestOf<Kind>; isUndo: boolean } | undefined> {
  const { runtime, subscriber } = run.consumer;
  const journal = await readJournal(runtime.store, subscriptionRef(subscriber), run.id);
  const entry = entryFor(journal, task);
  return (
    entry && {
      request: (await findRequest(codeFor(run, journal), journal, entry)) as RequestOf<Kind>,
      isUndo: entry.undo !== undefined,
    }
  );
}

/**
 * The function runs once, before the commit and its conflicts. Only its own failure may become `call_failed`. A failure of
 * the replay before it, or of the commit after it, halts the run.
 */
async function runCall(run: RunDelivery, task: TaskOf<'call'>): Promise<string> {
  const { consumer, delivery, attempt } = run;
  attempt.setMustKeep(true);
  const found = await requestFor<'call'>(run, task);
  if (!found) return finishRow(consumer, delivery, attempt, { status: 'skipped', reason: MOVED_ON });
  let outcome: ToolOutcome;
  attempt.setMustKeep(false);
  try {
    const value = await found.request.fn(handlerTools(consumer, delivery, attempt));
    if (value instanceof Error) throw value;
    outcome = value === undefined ? {} : { value: JSON.parse(toJson(value, `The result of "${task.name}"`)) };
  } catch (error) {
    if (found.isUndo || !isRejection(error)) throw error;
    outcome = { refusal: { code: error.code, message: shortened(error.message) } };
  }
  // A function that returns only because its time is up has failed.
  attempt.setMustKeep(!attempt.signal.aborted);
  return answerCall(run, task, outcome);
}

function answerCall(run: RunDelivery, task: TaskOf<'call'>, outcome: ToolOutcome): Promise<string> {
  return withEntry(run, task, ({ journal, now }, entry) => {
    finish(journal, entry, outcome, now);
    if (!outcome.refusal) checkRoom(labelOf(run), journal, `the result of "${entry.name}"`, bytesOf(journal));
    return { next: 'turn' };
  });
}

async function runItem(run: RunDelivery, task: TaskOf<'item'>): Promise<string> {
  const { consumer, delivery, attempt } = run;
  const { request } = (await requestFor<'each'>(run, task)) ?? {};
  const item =
    request && (await readersOf(consumer.runtime.store, consumer.subscriber.module).read(request.aggregate, task.item));
  if (!request || !item) {
    return finishRow(consumer, delivery, attempt, {
      status: 'skipped',
      reason: request ? 'the item has been deleted' : MOVED_ON,
    });
  }
  const handle = (tools: object): unknown => request.fn({ ...tools, item });
  return runHandler({ handle }, consumer, delivery, attempt, await receive(consumer.subscriber, delivery));
}

function runUntaken(
  { workflow, consumer, delivery, attempt }: RunDelivery,
  { of }: TaskOf<'untaken'>,
): Promise<string> {
  const { subscriber } = consumer;
  const reaction = workflow.awaits.find(({ event }) => event.name === of.meta.type)?.untaken;
  if (reaction) return runCommandReaction(reaction, consumer, delivery, attempt, () => receive(subscriber, of));
  throw new EventspineError('unexpected_event', `${subscriber.name} no longer declares "untaken" for ${of.meta.type}.`);
}
