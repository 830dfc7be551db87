// A subscription's plain handler. Its effects are outside the table, so only what it dispatches can happen just once.
import { createHash } from 'node:crypto';
import { EventspineError, messageOf } from '../../model/errors.js';
import { checkOwn } from '../../model/module.js';
import type { Operation } from '../../model/operation.js';
import type { HandlerTools, Reaction } from '../../model/subscription.js';
import { causedBy } from '../envelope.js';
import { readersOf } from '../readers.js';
import { receive } from '../receiving.js';
import { type EventRef, finishedTimes, type RequestRef, subjectOf } from '../records.js';
import { isStorageFailure } from '../refusal.js';
import { commitOnce, type Reply, workOf } from '../request.js';
import { targetOf } from '../run-operation.js';
import { inParallel } from '../waiting.js';
import { type Attempt, type Consumer, callerOf, type Delivery, log } from './delivery.js';

/** A repeat's input may differ, by a time or a service's answer, and is still the same dispatch. */
const ANY_INPUT = '-';
/** Keeps a done row far below DynamoDB's limit. Only a trace reads the list. */
const MOST_CAUSED = 500;

type Dispatched = Reply & { readonly ref: RequestRef };

/** Knows whether anyone has asked for its outcome. `await` calls `then` on a subclass, though not on a plain promise. */
class Watched<T> extends Promise<T> {
  heeded = false;

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.heeded = true;
    return super.then(onValue, onError);
  }
}

/** Runs the handler and finishes the row. False if the row was finished meanwhile. */
export async function runHandler(
  consumer: Consumer,
  reaction: Extract<Reaction, { kind: 'handle' }>,
  delivery: Delivery,
  attempt: Attempt,
): Promise<boolean> {
  const { runtime, subscriber } = consumer;
  const { module } = subscriber;
  const { dispatch, settled } = dispatcher(consumer, delivery, attempt);
  const identity = `${subjectOf(delivery.ref)}/${delivery.meta.id}`;
  const tools = {
    idempotencyKey: createHash('sha256').update(identity).digest('hex').slice(0, 32),
    signal: attempt.signal,
    dispatch,
    ...readersOf(runtime.store, module),
    use: runtime.use,
    async secret(name: string) {
      if (reaction.secrets.includes(name)) return runtime.secrets.get(name);
      throw new EventspineError('undeclared_secret', `${subscriber.name} read "${name}". Add it to its "secrets".`);
    },
  } as HandlerTools;
  const result = await reaction.handle({ ...(await receive(subscriber, delivery)), ...tools });
  // Guards return their verdicts, so a handler may well do the same. Taking that for success would lose the event.
  if (result instanceof Error) throw result;
  const dispatched = await settled();
  // The attempt has been counted as failed, and a handler that saw the signal may have stopped half way.
  attempt.signal.throwIfAborted();

  const caused: EventRef[] = dispatched.flatMap(({ events }) => events).slice(0, MOST_CAUSED);
  const times = finishedTimes(runtime.clock.now(), runtime.retentionMs);
  const row = { status: 'done' as const, attempts: attempt.number, caused, ...times };
  const finished = await runtime.store.putDelivery(delivery.ref, row, { is: 'unfinished' });
  // Until now the keys could not expire, because a dead delivery can be redriven at any time.
  await inParallel(dispatched, 8, ({ ref, answer, correlationId, events }) =>
    runtime.store.putRequest(ref, {
      fingerprint: ANY_INPUT,
      answer,
      correlationId,
      events,
      expiresAt: times.expiresAt,
    }),
  ).catch((error: unknown) => log(consumer, delivery, 'warn', `a key will not expire: ${messageOf(error)}`, error));
  return finished;
}

function dispatcher(
  { runtime, subscriber }: Consumer,
  delivery: Delivery,
  { deadline }: Attempt,
): {
  dispatch(operation: Operation, input: unknown, options?: { key?: string }): Promise<unknown>;
  /** Waits for those that the handler did not await. Throws a failure that it never saw, or may not pass over. */
  settled(): Promise<Dispatched[]>;
} {
  const { module } = subscriber;
  const caller = callerOf(subscriber);
  const counts = new Map<string, number>();
  const running = new Set<Promise<unknown>>();
  const dispatched: Dispatched[] = [];
  const failed = new Map<Watched<unknown>, unknown>();
  let storageFailure: unknown;
  let naming: Promise<unknown> = Promise.resolve();

  const keyOf = async (operation: Operation, input: unknown): Promise<unknown[]> => {
    const target = (await targetOf(module, operation, input, caller))?.id ?? '';
    const slot = `${operation.name}/${target}`;
    counts.set(slot, (counts.get(slot) ?? 0) + 1);
    return [target, counts.get(slot)];
  };
  const commit = async (operation: Operation, input: unknown, given: string | undefined): Promise<unknown> => {
    checkOwn(module, operation, 'command', 'useCase');
    // A handler that tried again would do so under the next number, and its next run would then commit the first too.
    if (storageFailure) throw storageFailure;
    // Calls are numbered in the order in which they were made, however long each one's schema takes.
    const named = naming.then(() => (given === undefined ? keyOf(operation, input) : [given]));
    naming = named.catch(() => undefined);
    const key = JSON.stringify([delivery.meta.id, ...(await named)]);
    const ref = {
      module: module.storedAs,
      operation: operation.name,
      caller: `subscription:${subscriber.storedAs}`,
      key,
    };
    const work = workOf(runtime, { module, operation, input, caller, cause: causedBy(delivery.meta), deadline });
    const reply = await commitOnce(runtime, work, { ref, fingerprint: ANY_INPUT, lifetimeMs: Infinity });
    dispatched.push({ ...reply, ref });
    return JSON.parse(reply.answer);
  };
  return {
    dispatch(operation, input, { key } = {}) {
      const committing = commit(operation, input, key);
      running.add(committing);
      const watched = new Watched<unknown>((resolve) => resolve(committing.finally(() => running.delete(committing))));
      committing.catch((error: unknown) => {
        failed.set(watched, error);
        if (isStorageFailure(error)) storageFailure ??= error;
      });
      // An unhandled rejection would end the process, and the rest of the batch with it.
      watched.catch(() => undefined);
      watched.heeded = false;
      return watched;
    },
    async settled() {
      while (running.size > 0) await Promise.all(running);
      if (storageFailure) throw storageFailure;
      for (const [{ heeded }, error] of failed) if (!heeded) throw error;
      return dispatched;
    },
  };
}
