// A plain handler's `dispatch`. Each call holds a request key that a repeat of the handler arrives at again.
import { checkOwn } from '../../model/module.js';
import type { Operation } from '../../model/operation.js';
import { reject } from '../../model/verdicts.js';
import { causedBy } from '../envelope.js';
import type { RequestRef } from '../records.js';
import { isStorageFailure, Refusal } from '../refusal.js';
import { commitOnce, fingerprintOf, type Reply, workOf } from '../request.js';
import { targetOf } from '../run-operation.js';
import { type Attempt, type Consumer, callerOf, type Delivery } from './delivery.js';

/** A repeat's input may differ, by a time or a service's answer, and is still the same dispatch. */
const ANY_INPUT = '-';

export type Dispatched = Reply & { readonly ref: RequestRef; readonly fingerprint: string };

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

export class Dispatcher {
  private readonly counts = new Map<string, number>();
  /** Operations whose first call had another input in an earlier run. */
  private readonly drifted = new Set<Operation>();
  private readonly running = new Set<Promise<unknown>>();
  private readonly dispatched: Dispatched[] = [];
  private readonly failed = new Map<Watched<unknown>, unknown>();
  /** Fails the attempt even if the handler catches it. */
  private fatal: unknown;
  private naming: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly consumer: Consumer,
    private readonly delivery: Delivery,
    private readonly attempt: Attempt,
  ) {}

  readonly dispatch = (operation: Operation, input: unknown, { key }: { key?: string } = {}): Promise<unknown> => {
    const committing = this.commit(operation, input, key);
    this.running.add(committing);
    const watched = new Watched((resolve) => resolve(committing.finally(() => this.running.delete(committing))));
    committing.catch((error: unknown) => {
      this.failed.set(watched, error);
      // A handler that tried again would do so under the next number, and its next run would then commit the first too.
      if (isStorageFailure(error)) this.fatal ??= error;
    });
    // An unhandled rejection would end the process, and the rest of the batch with it.
    watched.catch(() => undefined);
    watched.heeded = false;
    return watched;
  };

  /** Waits for those that the handler did not await. Throws a failure that it never saw, or may not pass over. */
  async settled(): Promise<Dispatched[]> {
    while (this.running.size > 0) await Promise.all(this.running);
    if (this.fatal) throw this.fatal;
    for (const [{ heeded }, error] of this.failed) if (!heeded) throw error;
    return this.dispatched;
  }

  private async commit(operation: Operation, input: unknown, given: string | undefined): Promise<unknown> {
    const { runtime, subscriber } = this.consumer;
    const { module } = subscriber;
    checkOwn(module, operation, 'command', 'useCase');
    if (this.fatal) throw this.fatal;
    // Calls are numbered in the order in which they were made, however long each one's schema takes.
    const named = this.naming.then(() => (given === undefined ? this.numberOf(operation, input) : [given]));
    this.naming = named.catch(() => undefined);
    const name = await named;
    const byOrderAlone = given === undefined && name[0] === '';
    if (byOrderAlone && this.drifted.has(operation)) throw this.ambiguous(operation);

    const ref = this.refOf(operation, name);
    const cause = causedBy(this.delivery.meta);
    const work = workOf(runtime, {
      module,
      operation,
      input,
      caller: callerOf(subscriber),
      cause,
      deadline: this.attempt.deadline,
    });
    const under = async (fingerprint: string): Promise<Dispatched> => ({
      ...(await commitOnce(runtime, work, { ref, fingerprint, lifetimeMs: Infinity })),
      ref,
      fingerprint,
    });
    const done = await under(byOrderAlone ? fingerprintOf(input) : ANY_INPUT).catch(async (error: unknown) => {
      if (!(error instanceof Refusal && error.code === 'key_reused')) throw error;
      // A lone call is the same call. Among several, another input may be another item of a list that has changed.
      this.drifted.add(operation);
      const [first, second] = await Promise.all(
        [1, 2].map((number) => runtime.store.getRequest(this.refOf(operation, ['', number]))),
      );
      if (!first || second || this.counts.get(`${operation.name}/`) !== 1) throw this.ambiguous(operation);
      return under(first.fingerprint);
    });
    this.dispatched.push(done);
    return JSON.parse(done.answer);
  }

  /** The aggregate's id, if the input tells it, and the call's place among those that share it. */
  private async numberOf(operation: Operation, input: unknown): Promise<unknown[]> {
    const { subscriber } = this.consumer;
    const target = (await targetOf(subscriber.module, operation, input, callerOf(subscriber)))?.id ?? '';
    const slot = `${operation.name}/${target}`;
    this.counts.set(slot, (this.counts.get(slot) ?? 0) + 1);
    return [target, this.counts.get(slot)];
  }

  private refOf(operation: Operation, name: readonly unknown[]): RequestRef {
    const { module, subscription, eventId } = this.delivery.ref;
    return {
      module,
      operation: operation.name,
      caller: `subscription:${subscription}`,
      key: JSON.stringify([eventId, ...name]),
    };
  }

  private ambiguous({ name }: Operation): unknown {
    this.fatal ??= reject(
      'ambiguous_dispatch',
      `${name} is dispatched several times, with other inputs than in an earlier run, so which are repeats cannot be told. Give each dispatch a key. Before a redrive, mind that those which have committed will commit again under their keys.`,
    );
    return this.fatal;
  }
}
