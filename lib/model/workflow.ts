import { checkFunction, checkKind, checkList, checkName, checkOptions, checkUnique, checkVersion } from './checks.js';
import type { Duration } from './duration.js';
import { definitionError } from './errors.js';
import type { EventContract } from './event.js';
import type { InputTo, Operation } from './operation.js';
import { type Correlation, commandReaction, type WorkflowReaction } from './reaction.js';
import { type RetryOptions, retryPolicy } from './retry.js';
import type { Events, RunTools } from './run-tools.js';
import { checkSecretName } from './secret.js';
import { type Received, type ReceivedOn, selectorsOf } from './selector.js';
import type { Subscription } from './subscription.js';
import { timeoutOf } from './timeouts.js';
import type { Rejection } from './verdicts.js';

/** A subscription whose deliveries move runs on. */
export interface Workflow<Start = unknown, Result = unknown> extends Omit<Subscription, 'kind'> {
  readonly kind: 'workflow';
  readonly reaction: WorkflowReaction;
  /** It has no value, and only carries the types. */
  readonly types?: { readonly start: Start; readonly result: Result };
}

export const RUN_STATUSES = [
  'running',
  'waiting',
  'undoing',
  'completed',
  'failed',
  'cancelled',
  'terminated',
] as const;

export interface Run<Result = unknown> {
  readonly id: string;
  readonly status: (typeof RUN_STATUSES)[number];
  /** What `run` returned, once it is completed. */
  readonly result?: Result;
  /** The refusal that made it fail, from the time when it begins to undo. */
  readonly error?: { readonly code: string; readonly message: string };
}

export type RunOf<W extends Workflow> = Run<NonNullable<W['types']>['result']>;

/** Reads a run, or ends it and gives it as it then is. */
export interface RunAccess {
  runOf<W extends Workflow>(workflow: W, id: string): Promise<RunOf<W> | undefined>;
  cancel<W extends Workflow>(workflow: W, id: string): Promise<RunOf<W>>;
  /** Ends it at once. None of its code runs, and so no undo does. */
  terminate<W extends Workflow>(workflow: W, id: string): Promise<RunOf<W>>;
}

export type WorkflowResult<Result> = Exclude<Result, Rejection>;

export interface WorkflowOptions<On, Result, Awaited extends Correlation, Emitted extends EventContract> {
  readonly on: On;
  /** There is one run for each id. With undefined, the event starts none. */
  readonly id: (start: ReceivedOn<On>) => string | undefined;
  /** What it may wait for, each from `correlate`. */
  readonly awaits?: readonly Awaited[];
  readonly emits?: readonly Emitted[];
  /** It runs again from the top at each turn, so it must do everything through its tools. */
  readonly run: (context: ReceivedOn<On> & RunTools<Awaited['event'], Emitted>) => Promise<Result>;
  /** For each of its deliveries, calls and items among them. */
  readonly retry?: Omit<RetryOptions, 'onFailure'>;
  /** The longest that a call or an item may take, up to 14 minutes. @default 38% of the function's timeout, or 11.4 seconds */
  readonly callTimeout?: Duration;
  /** The names or ARNs, in Secrets Manager, that its calls and items may read. */
  readonly secrets?: readonly string[];
  /** Raise it to change what lies behind the runs that are in flight. @default 1 */
  readonly version?: number;
  readonly doc?: string;
  /** Stands for the name in stored keys and construct ids. Set it to the old name when you rename. */
  readonly storedAs?: string;
}

/** Says that a workflow may wait for an event, and how that finds its run. */
export function correlate<E extends EventContract, O extends Operation = never>(
  event: E,
  /** The run's id. With undefined, the event is for no run. */
  id: NoInfer<(received: ReceivedOn<E>) => string | undefined>,
  options: {
    /** Runs once for each such event that its run does not take. */
    readonly untaken?: { readonly command: O; readonly input: NoInfer<(received: ReceivedOn<E>) => InputTo<O>> };
  } = {},
): Correlation<E> {
  checkKind('correlate', 'its first argument', event, 'event');
  const subject = `correlate(${event.name})`;
  checkFunction(subject, 'its second argument', id);
  checkOptions(subject, options, ['untaken']);
  const { untaken } = options;
  if (untaken !== undefined) checkOptions(`${subject}, untaken`, untaken, ['command', 'input']);
  return {
    kind: 'correlation',
    event,
    id: id as Correlation['id'],
    untaken: untaken && commandReaction(`${subject}, untaken`, untaken),
  };
}

/** @param engine the runtime's code for workflows */
export function declareWorkflow(
  name: string,
  options: WorkflowOptions<Events, unknown, Correlation, EventContract>,
  engine: unknown,
): Workflow {
  const subject = `workflow "${checkName('workflow', name)}"`;
  checkOptions(subject, options, [
    'on',
    'id',
    'awaits',
    'emits',
    'run',
    'retry',
    'callTimeout',
    'secrets',
    'version',
    'doc',
    'storedAs',
  ]);
  checkFunction(subject, 'id', options.id);
  checkFunction(subject, 'run', options.run);
  // A discard or a fallback would strand the run.
  checkOptions(`${subject}, retry`, options.retry ?? {}, ['maxAttempts', 'backoff', 'delay', 'giveUpAfter']);
  const starts = checkList(subject, 'on', [options.on].flat(), 'event');
  const awaits = checkList(subject, 'awaits', options.awaits, 'correlation');
  const events = [...selectorsOf(subject, starts), ...awaits.map(({ event }) => event)] as EventContract[];
  checkUnique(
    subject,
    'entries in "on" and "awaits" for',
    events.map((event) => event.name),
  );
  const emits = checkList(subject, 'emits', options.emits, 'event');
  if (options.secrets !== undefined && !Array.isArray(options.secrets))
    throw definitionError(subject, '"secrets" must be an array.');
  const secrets = (options.secrets ?? []).map((secret) => checkSecretName(subject, secret));
  const startsOn = starts.map((event) => event.name);
  return {
    kind: 'workflow',
    name,
    storedAs: checkName(subject, options.storedAs ?? name),
    on: events,
    afterMs: 0,
    fromBeginning: false,
    ownSources: [],
    reaction: {
      kind: 'workflow',
      effects: {
        operations: undefined,
        commits: 'separately',
        reads: true,
        secrets,
        emits,
        startsOn,
        timeoutMs: timeoutOf(subject, 'callTimeout', options.callTimeout),
      },
      id: options.id as (start: Received) => unknown,
      awaits,
      run: options.run as WorkflowReaction['run'],
      version: checkVersion(subject, options.version),
      engine,
    },
    retry: retryPolicy(subject, options.retry),
    fallback: undefined,
    rateLimit: undefined,
    doc: options.doc,
    systems: undefined,
  };
}
