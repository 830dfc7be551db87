import type { Aggregate, Read, StateOf } from './aggregate.js';
import type { Caller } from './caller.js';
import { checkChoice, checkKind, checkOptionalFunction, checkOptions } from './checks.js';
import type { Command, StateBefore } from './command.js';
import { definitionError } from './errors.js';
import type { Awaitable, OutputOf } from './inference.js';
import type { Operation } from './operation.js';
import type { UseCase } from './use-case.js';

const AUTHS = ['iam', 'jwt', 'public'] as const;

interface Viewed<State> {
  readonly caller: Caller;
  readonly id: string;
  readonly state: State;
}

type Asking<T> = T extends Aggregate
  ? Viewed<StateOf<T>>
  : T extends Command
    ? Viewed<StateBefore<T['aggregate'], T['mode']>> & { readonly input: OutputOf<T['input']> }
    : T extends UseCase
      ? { readonly caller: Caller; readonly input: OutputOf<T['input']>; readonly read: Read }
      : never;

type View<T> = T extends Aggregate
  ? (context: Viewed<StateOf<T>>) => unknown
  : T extends Command
    ? (context: Viewed<StateOf<T['aggregate']>>) => unknown
    : never;

export interface ExposeOptions<T> {
  /** @default 'iam' */
  readonly auth?: (typeof AUTHS)[number];
  /** Only `true` lets the caller through. It runs before the guard. Required for `jwt` and `public`. */
  readonly allow?: (context: Asking<T>) => Awaitable<boolean>;
  /** What the caller sees of the state: an aggregate's `state`, or a command's `result`. */
  readonly view?: View<T>;
}

export interface Exposure {
  readonly kind: 'exposure';
  readonly target: Operation | Aggregate;
  readonly auth: (typeof AUTHS)[number];
  readonly allow: ((context: object) => unknown) | undefined;
  readonly view: ((context: Viewed<unknown>) => unknown) | undefined;
}

/** Gives a command, a use case or an aggregate a route. */
export function expose<T extends Operation | Aggregate>(target: T, options: NoInfer<ExposeOptions<T>> = {}): Exposure {
  checkKind('expose', 'target', target, 'command', 'useCase', 'aggregate');
  const subject = `expose(${target.name})`;
  checkOptions(subject, options, ['auth', 'allow', 'view']);
  const { auth = 'iam', allow, view } = options as Partial<Exposure>;
  checkChoice(subject, 'auth', auth, AUTHS);
  checkOptionalFunction(subject, 'allow', allow);
  checkOptionalFunction(subject, 'view', view);
  if (auth !== 'iam' && !allow) {
    throw definitionError(
      subject,
      `a "${auth}" route needs "allow", to say who may do this. For anyone, give allow: () => true.`,
    );
  }
  if (view && (target.kind === 'useCase' || (target.kind === 'command' && target.mode === 'deletes'))) {
    throw definitionError(subject, 'it leaves no one state for "view" to show. Remove "view".');
  }
  return { kind: 'exposure', target, auth, allow, view };
}
