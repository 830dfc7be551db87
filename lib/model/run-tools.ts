// What a workflow's `run` gets beside its start event or its input.
import type { Aggregate, Snapshot, StateOf } from './aggregate.js';
import type { Duration } from './duration.js';
import type { EventContract } from './event.js';
import type { Awaitable, DeepReadonly, InputOf } from './inference.js';
import type { AnswerOf, InputTo, Operation } from './operation.js';
import type { HandlerTools } from './reaction.js';
import type { ListQuery } from './reading.js';
import type { RetryOptions } from './retry.js';
import type { InputToRun, InputWorkflow, ResultOf } from './run.js';
import type { ReceivedOn } from './selector.js';

export type Events<E = EventContract> = E | readonly E[];

export type CallTools = Omit<HandlerTools, 'dispatch'>;

export interface ToolRateLimit {
  readonly count: number;
  readonly per: Duration;
  /** The tools of one workflow that give the same key share the limit, over all runs. @default the tool's name */
  readonly key?: string;
}

export interface ToolConcurrency {
  /** How many attempts may run at once, over all runs. At most 1,000. */
  readonly limit: number;
  /** The tools of one workflow that give the same key share the limit. @default the tool's name */
  readonly key?: string;
}

type NotPlain = ((...args: never) => unknown) | Date | bigint | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>;
type Plainly<T> = T extends NotPlain ? never : T extends object ? { [K in keyof T]: Plainly<T[K]> } : T;
type IsPlain<T> = NoInfer<[T] extends [Plainly<T>] ? unknown : { readonly mustReturnPlainData: never }>;

type StepAnswer<O extends Operation> = AnswerOf<O> extends { readonly result: infer Result } ? Result : AnswerOf<O>;

export interface EachResult {
  readonly done: number;
  readonly discarded: number;
  readonly discardedIds: readonly string[];
}

interface Where<E> {
  /** An event for which this is false stays in the mailbox. */
  readonly where?: (received: ReceivedOn<E>) => boolean;
}

/** No value has these two types. They are what the compiler asks for when an event is not declared, in place of `never`. */
interface EventListedInAwaits extends EventContract {
  readonly mustBeInTheAwaitsOptionOfTheWorkflow: never;
}
interface EventListedInEmits extends EventContract {
  readonly mustBeInTheEmitsOptionOfTheWorkflow: never;
}

/** Each name must be used only once in a run. */
export interface RunTools<
  Awaited extends EventContract = EventContract,
  Emitted extends EventContract = EventContract,
  Progress = unknown,
> {
  /** The run's id. */
  readonly id: string;
  /** The workflow's `version` when this run began. */
  readonly version: number;
  /** Commits a command or use case of the module, exactly once. */
  step<O extends Operation>(name: string, operation: O, input: InputTo<O>): Promise<StepAnswer<O>>;
  /** Runs an outside effect at least once, and remembers the plain data that it returns. */
  call<Result = never>(
    name: string,
    fn: ((tools: CallTools) => Awaitable<Result>) & IsPlain<Result>,
    options?: {
      /** With `'throw'`, running out of attempts is the refusal `call_failed`. @default 'dead_letter' */
      readonly onFailure?: 'dead_letter' | 'throw';
      /** How long one attempt may take. @default the workflow's `callTimeout` */
      readonly timeout?: Duration;
      /** Each of its options replaces the same one of the workflow's `retry`. */
      readonly retry?: Omit<RetryOptions, 'onFailure'>;
      readonly rateLimit?: ToolRateLimit;
      readonly concurrency?: ToolConcurrency;
    },
  ): Promise<Result>;
  /** Takes the oldest event in the run's mailbox that fits, or waits for one. */
  waitFor<const E extends Events<EventListedInAwaits | Awaited>>(
    name: string,
    events: E,
    options?: Where<E> & { readonly timeout?: undefined; readonly unless?: undefined },
  ): Promise<ReceivedOn<E>>;
  /** Gives undefined at the timeout, or once the promise `unless` has settled. */
  waitFor<const E extends Events<EventListedInAwaits | Awaited>>(
    name: string,
    events: E,
    options: Where<E> & {
      readonly timeout?: Duration | Date | undefined;
      readonly unless?: Promise<unknown> | undefined;
    },
  ): Promise<ReceivedOn<E> | undefined>;
  sleep(name: string, until: Duration | Date): Promise<void>;
  emit<E extends EventListedInEmits | Emitted>(
    name: string,
    contract: E,
    data: DeepReadonly<InputOf<E['schema']>>,
  ): Promise<void>;
  /** Runs `fn` for every item of a list, each as a delivery of its own. It answers once none is open or dead. */
  each<A extends Aggregate>(
    name: string,
    aggregate: A,
    query: Omit<ListQuery, 'list' | 'cursor' | 'limit'> & { readonly list: A['lists'][number]['name'] },
    fn: (tools: HandlerTools & { readonly item: Snapshot<StateOf<A>> }) => unknown,
    options?: {
      /** With `'continue'`, an item that fails for good is discarded. @default 'dead_letter' */
      readonly onFailure?: 'dead_letter' | 'continue';
      readonly rateLimit?: ToolRateLimit;
      readonly concurrency?: ToolConcurrency;
    },
  ): Promise<EachResult>;
  /** Runs a workflow of the module, exactly once. It gives the child's result, or throws its refusal. */
  child<W extends InputWorkflow>(name: string, workflow: W, input: InputToRun<W>): Promise<ResultOf<W>>;
  /** Says how far the run has got, in up to 8 KB of plain data. It is stored by the run's next commit. */
  progress(value: DeepReadonly<Progress>): void;
  /** Registers what to do if the run fails or is cancelled. Returns a function that withdraws it. */
  undo(fn: () => Promise<unknown>): () => void;
  /** The name is what an operator sees if the run is stuck in this undo. */
  undo(name: string, fn: () => Promise<unknown>): () => void;
  /** The time of the last thing that the run has seen happen. It is the same in every replay. */
  now(): Date;
}
