import type { Subscriber } from '../../model/app.js';
import { LIMITS } from '../../model/limits.js';
import { findLoop } from '../../model/loops.js';
import { reject } from '../../model/verdicts.js';
import { commitWork } from '../commit.js';
import { causedBy } from '../envelope.js';
import { ListenerFailed } from '../listeners.js';
import { PROBE_EVENT } from '../own-events.js';
import { receive } from '../receiving.js';
import { type AggregateRef, finishedTimes } from '../records.js';
import { AlreadyDeleted, Refusal } from '../refusal.js';
import { runOperation, targetOf } from '../run-operation.js';
import { type Attempt, type Consumer, callerOf, type Delivery } from './delivery.js';
import { runHandler } from './run-handler.js';

const FINISHED = 'already finished';

/** Runs the subscription and finishes the row. Returns what became of it, for the log; throws on failure. */
export async function react(consumer: Consumer, delivery: Delivery, attempt: Attempt): Promise<string> {
  const { runtime, subscriber } = consumer;
  const { module, reaction } = subscriber;
  const { ref, meta } = delivery;
  const finished = { attempts: attempt.number, caused: [] };
  const skip = async (reason: string): Promise<string> => {
    const times = finishedTimes(runtime.clock.now(), runtime.retentionMs);
    const row = { ...finished, status: 'skipped' as const, reason, ...times };
    return (await runtime.store.putDelivery(ref, row, { is: 'unfinished' })) ? `skipped: ${reason}` : FINISHED;
  };
  if (meta.type === PROBE_EVENT) return skip('a probe from eventspine doctor');
  checkHops(consumer, delivery);
  if (reaction.kind === 'handle') return (await runHandler(consumer, reaction, delivery, attempt)) ? 'done' : FINISHED;

  const { operation, mapInput } = reaction;
  try {
    const outcome = await commitWork(runtime, {
      name: operation.name,
      cause: causedBy(meta),
      deadline: attempt.deadline,
      firstLoad: attempt.firstLoad,
      decide: async (unit) => {
        const input = await mapInput(await receive(subscriber, delivery));
        return runOperation({ runtime, module, caller: callerOf(subscriber), unit }, operation, input);
      },
      claim: (_, caused, now) => ({
        kind: 'delivery',
        ref,
        row: { ...finished, status: 'done', caused, ...finishedTimes(now, runtime.retentionMs) },
      }),
    });
    return outcome.kind === 'committed' ? `done: ${operation.name}` : FINISHED;
  } catch (error) {
    if (error instanceof ListenerFailed) return `done: ${operation.name}, though a listener failed`;
    if (error instanceof AlreadyDeleted) return skip(error.message);
    if (error instanceof Refusal && ['guard_failed', 'already_exists'].includes(error.code)) return skip(error.message);
    throw error;
  }
}

/** The aggregate that a delivery will load, if that can be told ahead. Any failure is left for the attempt to meet. */
export async function targetOfDelivery(subscriber: Subscriber, delivery: Delivery): Promise<AggregateRef | undefined> {
  const { module, reaction } = subscriber;
  if (reaction.kind === 'handle') return undefined;
  try {
    const input = await reaction.mapInput(await receive(subscriber, delivery));
    return await targetOf(module, reaction.operation, input, callerOf(subscriber));
  } catch {
    return undefined;
  }
}

function checkHops({ runtime, subscriber }: Consumer, { meta }: Delivery): void {
  if (meta.hops < LIMITS.hops) return;
  const loop = findLoop(runtime.app, subscriber, meta.type) ?? [meta.type, subscriber.name];
  throw reject('too_many_hops', `A chain of events passed ${LIMITS.hops} hops, by way of ${loop.join(' -> ')}.`);
}
