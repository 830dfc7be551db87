// Runs the function of a call, or of an `each` for one item.
import { isRejection } from '../../model/verdicts.js';
import { ALREADY_FINISHED, finishedRow, finishRow } from '../delivery/delivery.js';
import { handlerTools, runHandler } from '../delivery/handler/handler-reaction.js';
import { hasHadAttempt } from '../delivery/protocol.js';
import { receive } from '../events/receiving.js';
import { isUnwinding } from '../state/journal.js';
import { readersOf } from '../state/readers.js';
import type { ToolOutcome } from '../state/run-log.js';
import { toJson } from '../support/validation.js';
import { commitTurn } from './commit-turn.js';
import { finishTool } from './finish-tool.js';
import { RunHold } from './kept-runs.js';
import { checkResult } from './limits.js';
import { findRequest } from './replay.js';
import type { RequestOf } from './requests.js';
import { DROPPED, MOVED_ON } from './rows.js';
import { codeFor, entryFor, type RunDelivery, type TaskOf } from './run-delivery.js';
import { refusalOf } from './steps.js';

type Found<Kind extends 'call' | 'each'> = { request: RequestOf<Kind>; isUndo: boolean } | 'moved on' | 'dropped';

/** Only a replay can give the function. A failure of that replay halts the run, whatever the tool's `onFailure`. */
async function findFunction<Kind extends 'call' | 'each'>(
  run: RunDelivery,
  task: TaskOf<'call' | 'item'>,
): Promise<Found<Kind>> {
  run.attempt.setMustKeep(true);
  return RunHold.during(run, run.attempt.signal, async (hold) => {
    const loaded = await hold.load();
    const { journal } = loaded.log;
    const entry = entryFor(loaded.log, task);
    const isUndo = entry?.undo !== undefined;
    let found: Found<Kind> = 'moved on';
    // The attempts of a tool that format 1 began leave no mark, so it is never dropped.
    if (entry?.task && !isUndo && isUnwinding(journal) && !hasHadAttempt(run.attempt.row)) found = 'dropped';
    else if (entry)
      found = {
        request: (await findRequest(loaded.replayOf(codeFor(run, journal)), entry)) as RequestOf<Kind>,
        isUndo,
      };
    hold.keep(loaded);
    return found;
  });
}

/**
 * The function runs once, before the commit and its conflicts. Only its own failure may become `call_failed`. A failure of
 * the replay before it, or of the commit after it, halts the run.
 */
export async function runCall(run: RunDelivery, task: TaskOf<'call'>): Promise<string> {
  const { consumer, delivery, attempt } = run;
  const found = await findFunction<'call'>(run, task);
  if (found === 'moved on') return finishRow(consumer, delivery, attempt, { status: 'skipped', reason: MOVED_ON });
  if (found === 'dropped') return dropCall(run, task);
  await attempt.markBegun();
  let outcome: ToolOutcome;
  attempt.setMustKeep(false);
  try {
    const value = await found.request.fn(handlerTools(consumer, delivery, attempt));
    if (value instanceof Error) throw value;
    outcome = value === undefined ? {} : { value: JSON.parse(toJson(value, `The result of "${task.name}"`)) };
  } catch (error) {
    if (found.isUndo || !isRejection(error)) throw error;
    outcome = { refusal: refusalOf(error) };
  }
  // A function that returns only because its time is up has failed.
  attempt.setMustKeep(!attempt.signal.aborted);
  return answerCall(run, task, outcome);
}

export function answerCall(run: RunDelivery, task: TaskOf<'call'>, outcome: ToolOutcome): Promise<string> {
  return commitTurn(run, async (stage) => {
    const entry = entryFor(stage.log, task);
    if (!entry) return { next: 'skip', reason: MOVED_ON };
    if (!outcome.refusal) checkResult(stage, `the result of "${entry.name}"`, outcome.value);
    await finishTool(stage, entry, outcome);
    return { next: 'turn' };
  });
}

function dropCall(run: RunDelivery, task: TaskOf<'call'>): Promise<string> {
  return commitTurn(run, ({ log }) => {
    const entry = entryFor(log, task);
    if (!entry) return { next: 'skip', reason: MOVED_ON };
    log.drop(entry);
    return { next: 'turn', reason: DROPPED, seen: { rev: run.attempt.row?.rev } };
  });
}

export async function runItem(run: RunDelivery, task: TaskOf<'item'>): Promise<string> {
  const { consumer, delivery, attempt } = run;
  const { runtime, subscriber } = consumer;
  const skip = (reason: string): Promise<string> =>
    finishRow(consumer, delivery, attempt, { status: 'skipped', reason });
  const found = await findFunction<'each'>(run, task);
  if (found === 'moved on') return skip(MOVED_ON);
  if (found === 'dropped') {
    const row = finishedRow(consumer, delivery, attempt, { status: 'skipped', reason: DROPPED });
    const isDropped = await runtime.store.putDelivery(delivery.ref, row, { is: 'unchanged', rev: attempt.row?.rev });
    return isDropped ? `skipped: ${DROPPED}` : ALREADY_FINISHED;
  }
  const { request } = found;
  const item = await readersOf(runtime.store, subscriber.module).read(request.aggregate, task.item);
  if (!item) return skip('the item has been deleted');
  await attempt.markBegun();
  attempt.setMustKeep(false);
  const handle = (tools: object): unknown => request.fn({ ...tools, item });
  return runHandler({ handle }, consumer, delivery, attempt, await receive(subscriber, delivery));
}
