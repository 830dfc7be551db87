import { commandStore } from '../aws/command-store.js';
import { deliveryStore } from '../aws/delivery-store.js';
import { s3Payloads } from '../aws/payload-store.js';
import { runtimeFromSettings } from '../aws/runtime.js';
import { sweepStore } from '../aws/sweep-store.js';
import { type App, moduleOf } from '../model/app.js';
import type { Caller } from '../model/caller.js';
import { checkKind, checkOptions } from '../model/checks.js';
import { SECOND } from '../model/duration.js';
import type { AnswerOf, InputTo, Operation } from '../model/operation.js';
import type { RunQuery } from '../model/query.js';
import type { Readers } from '../model/reading.js';
import type { RunAccess, StartRun } from '../model/run.js';
import { execute, type Request } from '../runtime/commands/request.js';
import { runQuery } from '../runtime/commands/run-query.js';
import { isCorrelationId } from '../runtime/events/envelope.js';
import type { HistorySource } from '../runtime/history/history.js';
import { type HistoryAccess, historyAccess } from '../runtime/history/history-access.js';
import type { CommandStore, Runtime } from '../runtime/ports.js';
import { readersIn } from '../runtime/state/readers.js';
import { Refusal } from '../runtime/support/refusal.js';
import { toJson } from '../runtime/support/validation.js';
import { runAccess, startFromCode } from '../runtime/workflows/run-access.js';

const COMMIT_MS = 6 * SECOND;
const CLIENT: Caller = { kind: 'system', id: 'client' };

type ClientRuntime = Runtime<CommandStore & HistorySource['store']>;

export interface DispatchOptions {
  /** For 24 hours, a repeat with the same key, caller and input gets the first answer and changes nothing. */
  readonly idempotencyKey?: string;
  /** Whom the command sees. No route's `allow` applies. @default { kind: 'system', id: 'client' } */
  readonly caller?: Caller;
  /** Up to 128 letters, digits and `_ . : = -`. @default a new one */
  readonly correlationId?: string;
}

export interface Client extends Readers, RunAccess, HistoryAccess {
  /** Commits, or throws an error with the `code` that HTTP would give. */
  dispatch<O extends Operation>(operation: O, input: InputTo<O>, options?: DispatchOptions): Promise<AnswerOf<O>>;
  readonly start: StartRun<DispatchOptions>;
  readonly query: RunQuery<Pick<DispatchOptions, 'caller'>>;
}

/** Runs an app's commands in this process, on its table. `grantDispatch` gives a function what this needs. */
export function createClient(app: App): Client {
  checkKind('createClient', 'its argument', app, 'app');
  // Made on first use, so that a module which holds a client can be imported where there are no settings.
  let made: ClientRuntime | undefined;
  const runtimeOf = (): ClientRuntime => {
    made ??= runtimeFromSettings(
      app,
      (table) => ({
        ...commandStore(table),
        ...deliveryStore(table),
        ...sweepStore(table),
      }),
      { payloads: s3Payloads() },
    );
    return made;
  };
  const readers = (): Readers => readersIn(runtimeOf().store, (aggregate) => moduleOf(app, aggregate));
  return {
    read: async (aggregate, id) => readers().read(aggregate, id),
    list: async (aggregate, query) => readers().list(aggregate, query),
    find: async (aggregate, value) => readers().find(aggregate, value),
    history: async (aggregate, id, options) => historyAccess(app, runtimeOf().store).history(aggregate, id, options),
    runOf: async (workflow, id) => runAccess(runtimeOf()).runOf(workflow, id),
    cancel: async (workflow, id) => runAccess(runtimeOf()).cancel(workflow, id),
    terminate: async (workflow, id) => runAccess(runtimeOf()).terminate(workflow, id),
    async query(query, input, options = {}) {
      checkOptions('query', options, ['caller']);
      const { caller = CLIENT } = options;
      return JSON.parse(await runQuery(runtimeOf(), { module: moduleOf(app, query), query, input, caller }));
    },
    start: async (workflow, input, options = {}) =>
      startFromCode(runtimeOf(), workflow, input, requestOf('start', runtimeOf(), options)),
    async dispatch(operation, input, options = {}) {
      const { answer } = await execute(runtimeOf(), {
        ...requestOf('dispatch', runtimeOf(), options),
        module: moduleOf(app, operation),
        operation,
        input: JSON.parse(toJson(input ?? null, `The input of ${operation.name}`)),
      });
      return JSON.parse(answer);
    },
  };
}

function requestOf(
  method: string,
  { clock }: Runtime,
  options: DispatchOptions,
): Omit<Request, 'module' | 'operation' | 'input'> {
  checkOptions(method, options, ['idempotencyKey', 'caller', 'correlationId']);
  const now = clock.now();
  const { idempotencyKey, caller = CLIENT, correlationId = clock.newId(now) } = options;
  if (!isCorrelationId(correlationId))
    throw new Refusal('invalid_input', 'A correlation id is up to 128 letters, digits and _ . : = -');
  return {
    caller,
    idempotencyKey,
    cause: { correlationId, causationId: undefined, hops: 0 },
    deadline: now + COMMIT_MS,
  };
}
