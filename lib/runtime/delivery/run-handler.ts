// A subscription's plain handler. Its effects are outside the table, so only what it dispatches can happen just once.
import { createHash } from 'node:crypto';
import { EventspineError, messageOf } from '../../model/errors.js';
import type { HandlerTools, Reaction } from '../../model/subscription.js';
import { readersOf } from '../readers.js';
import { receive } from '../receiving.js';
import { type EventRef, finishedTimes, subjectOf } from '../records.js';
import { inParallel } from '../waiting.js';
import { type Attempt, type Consumer, type Delivery, log } from './delivery.js';
import { Dispatcher } from './dispatcher.js';

/** Keeps a done row far below DynamoDB's limit. Only a trace reads the list. */
const MOST_CAUSED = 500;

/** Runs the handler and finishes the row. False if the row was finished meanwhile. */
export async function runHandler(
  consumer: Consumer,
  reaction: Extract<Reaction, { kind: 'handle' }>,
  delivery: Delivery,
  attempt: Attempt,
): Promise<boolean> {
  const { runtime, subscriber } = consumer;
  const { module } = subscriber;
  const dispatcher = new Dispatcher(consumer, delivery, attempt);
  const identity = `${subjectOf(delivery.ref)}/${delivery.meta.id}`;
  const tools = {
    idempotencyKey: createHash('sha256').update(identity).digest('hex').slice(0, 32),
    signal: attempt.signal,
    dispatch: dispatcher.dispatch,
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
  const dispatched = await dispatcher.settled();
  // The attempt has been counted as failed, and a handler that saw the signal may have stopped half way.
  attempt.signal.throwIfAborted();

  const caused: EventRef[] = dispatched.flatMap(({ events }) => events).slice(0, MOST_CAUSED);
  const times = finishedTimes(runtime.clock.now(), runtime.retentionMs);
  const row = { status: 'done' as const, attempts: attempt.number, caused, ...times };
  const finished = await runtime.store.putDelivery(delivery.ref, row, { is: 'unfinished' });
  // Until now the keys could not expire, because a dead delivery can be redriven at any time.
  await inParallel(dispatched, 8, ({ ref, fingerprint, answer, correlationId, events }) =>
    runtime.store.putRequest(ref, {
      fingerprint,
      answer,
      correlationId,
      events,
      expiresAt: times.expiresAt,
    }),
  ).catch((error: unknown) => log(consumer, delivery, 'warn', `a key will not expire: ${messageOf(error)}`, error));
  return finished;
}
