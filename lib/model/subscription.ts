import type { List, Read } from './aggregate.js';
import { checkFunction, checkKind, checkName, checkOptions } from './checks.js';
import { DAY, type Duration, toMillis } from './duration.js';
import { definitionError } from './errors.js';
import type { InputOf } from './inference.js';
import { LIMITS } from './limits.js';
import { type Mapper, type Mapping, toMapper } from './mapping.js';
import type { AnswerOf, InputTo, Operation } from './operation.js';
import { type RetryOptions, type RetryPolicy, retryPolicy } from './retry.js';
import { checkSecretName } from './secret.js';
import { type On, type Received, type ReceivedOn, type Selector, selectorsOf } from './selector.js';
import type { Use } from './service.js';
import { suggest } from './suggest.js';

/** What a plain handler gets beside the event. */
export interface HandlerTools {
  /** The same for every attempt and redrive of this event to this subscription. Pass it to outside services. */
  readonly idempotencyKey: string;
  /** Aborted when the attempt's time is up. */
  readonly signal: AbortSignal;
  readonly read: Read;
  readonly list: List;
  readonly use: Use;
  /**
   * Commits a command or use case of this module, once however often the handler repeats. Calls are told apart by
   * their command, aggregate id and order, or by `key` if you give one.
   */
  readonly dispatch: <O extends Operation>(
    operation: O,
    input: InputTo<O>,
    options?: { readonly key?: string },
  ) => Promise<AnswerOf<O>>;
  /** The value of one of the subscription's `secrets`. */
  readonly secret: (name: string) => Promise<string>;
}

export type Reaction =
  | { readonly kind: 'dispatch'; readonly operation: Operation; readonly mapInput: Mapper }
  | {
      readonly kind: 'handle';
      readonly handle: (context: Received & HandlerTools) => unknown;
      readonly secrets: readonly string[];
    };

export interface Timetable {
  readonly cron: string;
  readonly timezone: string;
}

export interface Subscription {
  readonly kind: 'subscription';
  readonly name: string;
  readonly storedAs: string;
  readonly on: readonly Selector[];
  /** A schedule has this in place of `on`. */
  readonly timetable?: Timetable;
  readonly afterMs: number;
  readonly reaction: Reaction;
  readonly retry: RetryPolicy;
  readonly doc: string | undefined;
  readonly systems: readonly string[] | undefined;
}

interface CommonOptions {
  /** How long after the event's commit to run, up to a year. It runs within about a minute of that. */
  readonly after?: Duration;
  readonly retry?: RetryOptions;
  readonly doc?: string;
  /** The systems that this is meant to run in. If given, it must include its module's. */
  readonly systems?: readonly string[];
  /** Stands for the name in stored keys and construct ids. Set it to the old name when you rename. */
  readonly storedAs?: string;
}

/** What `eventspine generate` writes. Generated files are committed, so this shape can only grow. */
export interface SubscriptionText extends CommonOptions {
  readonly kind: 'subscription_text';
  readonly name: string;
  readonly on: readonly string[];
  readonly command: string;
  readonly input?: Readonly<Record<string, string>>;
}

/** An event that already fits the command needs no mapping. */
type InputOption<R extends Received, Input> = [R['event']] extends [Input]
  ? { readonly input?: Mapping<R, Input> }
  : { readonly input: Mapping<R, Input> };

type ReactionOptions<R extends Received, O extends Operation> = [O] extends [never]
  ? {
      /** For outside effects. It may run more than once for one event, so it must be idempotent. */
      readonly handle: (context: R & HandlerTools) => unknown;
      /** The names or ARNs, in Secrets Manager, that `handle` may read. */
      readonly secrets?: readonly string[];
    }
  : InputOption<R, InputOf<O['input']>>;

interface AnyOptions extends CommonOptions {
  readonly on: unknown;
  readonly command?: Operation;
  readonly input?: unknown;
  readonly handle?: unknown;
  readonly secrets?: unknown;
}

const COMMON = ['on', 'after', 'retry', 'doc', 'systems', 'storedAs'];

/** Declares a durable reaction: each event is recorded, retried, and in the end handled or a dead letter. */
export function subscription<const E extends On, O extends Operation = never>(
  name: string,
  options: CommonOptions & { readonly on: E; readonly command?: O } & NoInfer<ReactionOptions<ReceivedOn<E>, O>>,
): Subscription {
  return declare(name, options);
}

/** @param operations those of the module that lists it */
export function fromText({ kind: _, name, ...text }: SubscriptionText, operations: readonly Operation[]): Subscription {
  const command = operations.find((operation) => operation.name === text.command);
  if (command) return declare(name, { ...text, command });
  const names = operations.map((operation) => operation.name);
  throw definitionError(
    `subscription "${name}"`,
    `its module has no "${text.command}". ${suggest(text.command, names)}`,
  );
}

function declare(name: string, options: AnyOptions): Subscription {
  const subject = `subscription "${checkName('subscription', name)}"`;
  checkOptions(subject, options, [...COMMON, 'command', 'input', 'handle', 'secrets']);
  if (options.systems !== undefined && !Array.isArray(options.systems)) {
    throw definitionError(subject, '"systems" must be an array of names.');
  }
  return {
    kind: 'subscription',
    name,
    storedAs: checkName(subject, options.storedAs ?? name),
    on: selectorsOf(subject, options.on),
    afterMs: options.after === undefined ? 0 : delayOf(subject, options.after),
    reaction: reactionOf(subject, options),
    retry: retryPolicy(subject, options.retry),
    doc: options.doc,
    systems: options.systems,
  };
}

export function delayOf(subject: string, after: unknown): number {
  const ms = toMillis(after, subject);
  if (ms <= LIMITS.afterDays * DAY) return ms;
  throw definitionError(subject, `"after" is ${after}, and the limit is ${LIMITS.afterDays}d.`);
}

export function reactionOf(subject: string, options: Omit<AnyOptions, 'on'>): Reaction {
  if ('command' in options === 'handle' in options)
    throw definitionError(subject, 'give either "command" or "handle".');
  if ('command' in options) {
    if ('secrets' in options) throw definitionError(subject, '"secrets" goes with "handle", not with "command".');
    checkKind(subject, 'command', options.command, 'command', 'useCase');
    return { kind: 'dispatch', operation: options.command as Operation, mapInput: toMapper(subject, options.input) };
  }
  if ('input' in options) throw definitionError(subject, '"input" goes with "command", not with "handle".');
  checkFunction(subject, 'handle', options.handle);
  // A ready-made handler brings the names that it needs.
  const handle = options.handle as ((context: Received & HandlerTools) => unknown) & { secrets?: readonly string[] };
  const secrets = [options.secrets ?? [], handle.secrets ?? []].flat().map((name) => checkSecretName(subject, name));
  return { kind: 'handle', handle, secrets: [...new Set(secrets)] };
}
