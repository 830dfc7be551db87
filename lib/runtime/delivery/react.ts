import type { Subscriber } from '../../model/app.js';
import type { Caller } from '../../model/caller.js';
import { EventspineError } from '../../model/errors.js';
import { LIMITS } from '../../model/limits.js';
import { findLoop } from '../../model/loops.js';
import { reject } from '../../model/verdicts.js';
import { aggregateRef } from '../aggregates.js';
import { commitWork } from '../commit.js';
import { causedBy } from '../envelope.js';
import { PROBE_EVENT } from '../probe.js';
import { type AggregateRef, finishedTimes } from '../records.js';
import { Refusal } from '../refusal.js';
import { parseInput, runCommand } from '../run-command.js';
import type { Loader } from '../unit-of-work.js';
import { parseWith } from '../validation.js';
import type { Consumer, Delivery } from './delivery.js';

export interface Attempt {
  readonly number: number;
  readonly deadline: number;
  readonly firstLoad: Loader | undefined;
}

/** Runs the subscription's command and finishes the row. Returns what became of it, for the log; throws on failure. */
export async function react(consumer: Consumer, delivery: Delivery, attempt: Attempt): Promise<string> {
  const { runtime, subscriber } = consumer;
  const { module, command } = subscriber;
  const { ref, meta } = delivery;
  const finished = { attempts: attempt.number, caused: [] };
  const skip = async (reason: string): Promise<string> => {
    const times = finishedTimes(runtime.clock.now(), runtime.retentionMs);
    const row = { ...finished, status: 'skipped' as const, reason, ...times };
    return (await runtime.store.putDelivery(ref, row, { is: 'unfinished' }))
      ? `skipped: ${reason}`
      : 'already finished';
  };
  if (meta.type === PROBE_EVENT) return skip('a probe from eventspine doctor');
  checkHops(consumer, delivery);
  try {
    const outcome = await commitWork(runtime, {
      name: command.name,
      cause: causedBy(meta),
      deadline: attempt.deadline,
      firstLoad: attempt.firstLoad,
      decide: async (unit) =>
        runCommand(
          { runtime, module, caller: callerOf(subscriber), unit },
          command,
          await inputOf(subscriber, delivery),
        ),
      claim: (_, caused, now) => ({
        kind: 'delivery',
        ref,
        row: { ...finished, status: 'done', caused, ...finishedTimes(now, runtime.retentionMs) },
      }),
    });
    return outcome.kind === 'committed' ? `done: ${command.name}` : 'already finished';
  } catch (error) {
    if (error instanceof Refusal && ['guard_failed', 'already_exists'].includes(error.code)) return skip(error.message);
    throw error;
  }
}

/** The aggregate that a delivery will load, if that can be told ahead. Any failure is left for the attempt to meet. */
export async function targetOf(subscriber: Subscriber, delivery: Delivery): Promise<AggregateRef | undefined> {
  const { module, command } = subscriber;
  if (!command.id) return undefined;
  try {
    const input = await parseInput(command, await inputOf(subscriber, delivery));
    return aggregateRef(module, command.aggregate, command.id({ input, caller: callerOf(subscriber) }));
  } catch {
    return undefined;
  }
}

function callerOf(subscriber: Subscriber): Caller {
  return { kind: 'system', id: subscriber.name };
}

async function inputOf(subscriber: Subscriber, { meta, data }: Delivery): Promise<unknown> {
  const contract = subscriber.events.get(meta.type);
  if (!contract) throw new EventspineError('unexpected_event', `${subscriber.name} is not declared on ${meta.type}.`);
  const event = await parseWith(contract.schema, structuredClone(data), `The event ${meta.type}`);
  return subscriber.mapInput({ event, meta });
}

function checkHops({ runtime, subscriber }: Consumer, { meta }: Delivery): void {
  if (meta.hops < LIMITS.hops) return;
  const loop = findLoop(runtime.app, subscriber, meta.type) ?? [meta.type, subscriber.name];
  throw reject('too_many_hops', `A chain of events passed ${LIMITS.hops} hops, by way of ${loop.join(' -> ')}.`);
}
