import { checkKind, checkName, checkOptions } from './checks.js';
import type { Command } from './command.js';
import { definitionError } from './errors.js';
import type { EventContract } from './event.js';
import type { InputOf, OutputOf } from './inference.js';
import { type Mapper, type Mapping, toMapper } from './mapping.js';
import { type RetryOptions, type RetryPolicy, retryPolicy } from './retry.js';

export interface Subscription {
  readonly kind: 'subscription';
  readonly name: string;
  readonly storedAs: string;
  readonly on: readonly EventContract[];
  readonly command: Command;
  readonly mapInput: Mapper;
  readonly retry: RetryPolicy;
  readonly doc: string | undefined;
  readonly systems: readonly string[] | undefined;
}

interface CommonOptions {
  readonly retry?: RetryOptions;
  readonly doc?: string;
  /** The systems that this is meant to run in. If given, it must include its module's. */
  readonly systems?: readonly string[];
  /** Stands for the name in stored keys and construct ids. Set it to the old name when you rename. */
  readonly storedAs?: string;
}

/** An event that already fits the command needs no mapping. */
type InputOption<Event, Input> = [Event] extends [Input]
  ? { readonly input?: Mapping<Event, Input> }
  : { readonly input: Mapping<Event, Input> };

/** Declares a durable reaction: each event is recorded, retried, and in the end handled or a dead letter. */
export function subscription<E extends EventContract, C extends Command>(
  name: string,
  options: CommonOptions & { readonly on: E; readonly command: C } & NoInfer<
      InputOption<OutputOf<E['schema']>, InputOf<C['input']>>
    >,
): Subscription {
  const subject = `subscription "${checkName('subscription', name)}"`;
  checkOptions(subject, options, ['on', 'command', 'input', 'retry', 'doc', 'systems', 'storedAs']);
  checkKind(subject, 'on', options.on, 'event');
  checkKind(subject, 'command', options.command, 'command');
  if (options.systems !== undefined && !Array.isArray(options.systems)) {
    throw definitionError(subject, '"systems" must be an array of names.');
  }
  return {
    kind: 'subscription',
    name,
    storedAs: checkName(subject, options.storedAs ?? name),
    on: [options.on],
    command: options.command,
    mapInput: toMapper(subject, options.input),
    retry: retryPolicy(subject, options.retry),
    doc: options.doc,
    systems: options.systems,
  };
}
