import { inspect } from 'node:util';
import type { Aggregate } from '../model/aggregate.js';
import { type App, findNamed, moduleOf } from '../model/app.js';
import { checkOptions } from '../model/checks.js';
import { type Duration, toMillis } from '../model/duration.js';
import { definitionError, EventspineError } from '../model/errors.js';
import type { EventContract, EventMeta } from '../model/event.js';
import type { ForeignEvent } from '../model/inbound.js';
import { indexesOf } from '../model/indexes.js';
import type { DeepReadonly, InputOf, OutputOf } from '../model/inference.js';
import type { Module } from '../model/module.js';
import type { AnswerOf, InputTo, Operation } from '../model/operation.js';
import type { RunQuery } from '../model/query.js';
import type { Service } from '../model/service.js';
import { suggest } from '../model/suggest.js';
import type { RunAccess } from '../model/workflow.js';
import { foreignEventOf, standIn } from '../operator/emit.js';
import { discard, redrive } from '../operator/repair.js';
import { cleanUpTerminated } from '../operator/run-termination.js';
import { commitWork } from '../runtime/commit/commit.js';
import { readEnvelope } from '../runtime/events/envelope.js';
import type { Runtime, Telemetry } from '../runtime/ports.js';
import { aggregateRef } from '../runtime/state/aggregates.js';
import type { UnitOfWork } from '../runtime/state/unit-of-work.js';
import { findDifference, ownField } from '../runtime/support/json.js';
import type { EventRef } from '../runtime/support/records.js';
import { toStorable } from '../runtime/support/validation.js';
import { namedWorkflow, runAccess } from '../runtime/workflows/run-access.js';
import {
  type CallOptions,
  call,
  callQuery,
  postWebhook,
  secretsFrom,
  type TestResponse,
  type WebhookOptions,
} from './calls.js';
import { Engine } from './engine.js';
import {
  describeDelivery,
  describeRuns,
  fail,
  fellBack,
  type Inspector,
  inspectorOf,
  undelivered,
} from './inspector.js';
import { type RequestOptions, request } from './routes.js';
import { seedOf } from './seed.js';
import { type Replacement, servicesFrom } from './services.js';
import { appOf } from './subject.js';

const START = '2030-01-01T00:00:00Z';

export interface TestAppOptions {
  /** Where the clock starts. @default '2030-01-01T00:00:00Z' */
  readonly now?: Date | string;
  /** Values by name, in place of Secrets Manager. */
  readonly secrets?: Readonly<Record<string, string>>;
  /** What `use` gives: `replace(Service, fake)`, or a service itself for the real one. */
  readonly services?: readonly (Replacement | Service)[];
  /** As on the backbone. @default false */
  readonly largeEvents?: boolean;
  /** How long the kit waits in real time for an attempt. One that takes longer stays in flight, until it ends or `advance` times it out. @default '12s' */
  readonly realWait?: Duration;
  /** For a module alone: the events that it names only by a prefix or in a subscription file. */
  readonly contracts?: readonly EventContract[];
}

export interface TestApp extends Inspector {
  now(): Date;
  /** Stores a state with its timers, lists and unique values, and emits nothing. */
  seed<A extends Aggregate>(aggregate: A, id: string, state: DeepReadonly<InputOf<A['schema']>>): Promise<void>;
  /** Stores a state as an earlier `version` of the aggregate did, for its `upgrade` to meet. */
  seed(aggregate: Aggregate, id: string, state: unknown, options: { readonly version: number }): Promise<void>;
  /** Commits, or throws the refusal. Listeners run; subscriptions wait for `settle`. */
  dispatch<O extends Operation>(operation: O, input: InputTo<O>, options?: CallOptions): Promise<AnswerOf<O>>;
  /** Gives a query's output, or throws its refusal. */
  readonly query: RunQuery<Pick<CallOptions, 'caller'>>;
  /** Calls a route, with its `auth`, `allow` and `view`. The cause of a 5xx is thrown. */
  get(path: string, options?: RequestOptions): Promise<TestResponse>;
  post(path: string, body: unknown, options?: RequestOptions): Promise<TestResponse>;
  /**
   * Commits an event as if its owner had emitted it, and settles.
   * @param options events with the same `subject`, such as `'Order/1'`, are one aggregate's, and so have an order
   */
  deliver<E extends EventContract>(
    contract: E,
    data: DeepReadonly<InputOf<E['schema']>>,
    options?: { readonly subject?: string },
  ): Promise<EventMeta>;
  /** Gives an event of AWS or a partner to an inbound rule, whatever its pattern, and settles. `id` and `time` are optional. */
  deliverInbound(name: string, event: Partial<ForeignEvent>): Promise<void>;
  /** Puts an event on the bus a second time, and settles. */
  redeliver(eventId: string): Promise<void>;
  /**
   * Throws the cause of what would be a 5xx. Subscriptions wait for `settle`.
   * @param body text and bytes go as they are, and anything else as JSON
   */
  postWebhook(name: string, body: unknown, options?: WebhookOptions): Promise<TestResponse>;
  /** Delivers all that is due, and all that follows from it. No time passes. */
  settle(): Promise<void>;
  /** Moves the clock, and settles at each moment on the way at which something is due. */
  advance(duration: Duration): Promise<void>;
  /** Swaps the code, keeps the data, and settles. From then on, pass the new code's declarations. */
  deploy(next: App | Module): Promise<void>;
  /** Runs a subscription's dead deliveries again, or those of these events, and settles. */
  redrive(subscription: string, ...eventIds: string[]): Promise<void>;
  /** Gives up a subscription's dead deliveries, or those of these events, and settles. */
  discard(subscription: string, ...eventIds: string[]): Promise<void>;
  /** Cancels a run, and settles. */
  readonly cancel: RunAccess['cancel'];
  /** Ends a run at once, without its undos, and settles. */
  readonly terminate: RunAccess['terminate'];
  /** Fails unless such an event was committed, with these fields. */
  expectEmitted<E extends EventContract>(contract: E, fields?: Partial<OutputOf<E['schema']>>): void;
  /** Fails if an event awaits `settle`, or a delivery is waiting to retry or is dead. */
  expectHandled(): void;
}

/** Runs an app, or one module, in memory and on a virtual clock. */
export function createTestApp(subject: App | Module, options: TestAppOptions = {}): TestApp {
  checkOptions('createTestApp', options, ['now', 'secrets', 'services', 'largeEvents', 'realWait', 'contracts']);
  const start = new Date(options.now ?? START).getTime();
  if (Number.isNaN(start)) throw definitionError('createTestApp', `"now" must be a time, such as '${START}'.`);
  const outside = {
    secrets: secretsFrom(options.secrets),
    use: servicesFrom('createTestApp', options.services),
    largeEvents: options.largeEvents,
  };
  const realWaitMs = options.realWait === undefined ? undefined : toMillis(options.realWait, 'createTestApp, realWait');
  const engine = new Engine(appOf(subject, options.contracts), start, outside, realWaitMs);
  const { world, runtime } = engine;
  const { clock } = runtime;
  const inspector = inspectorOf(world);
  const commit = async (decide: (unit: UnitOfWork) => Promise<unknown>): Promise<readonly EventRef[]> => {
    const cause = { correlationId: clock.newId(clock.now()), causationId: undefined, hops: 0 };
    const outcome = await commitWork(runtime, { name: 'the test', cause, deadline: clock.now() + 10_000, decide });
    if (outcome.kind === 'duplicate') return [];
    if (outcome.listenerFailure) throw outcome.listenerFailure;
    return outcome.events;
  };
  // A 5xx sends its reader to the logs, and a test has none.
  const loudly = async (send: (logged: Runtime) => Promise<TestResponse>): Promise<TestResponse> => {
    let failure: unknown;
    const log: Telemetry['log'] = (_level, _message, fields) => {
      failure = fields?.error ?? failure;
    };
    const response = await send({ ...runtime, telemetry: { ...runtime.telemetry, log } });
    if (response.status >= 500) throw failure;
    return response;
  };
  const route = async (
    method: 'GET' | 'POST',
    path: string,
    body: unknown,
    given: RequestOptions = {},
  ): Promise<TestResponse> => {
    checkOptions(path, given, ['caller', 'headers']);
    return loudly((logged) => request(logged, method, path, { ...given, body }));
  };
  const endRun =
    (how: 'cancel' | 'terminate'): RunAccess['cancel'] =>
    async (workflow, id) => {
      const access = runAccess(runtime);
      const changed = await access[how](workflow, id);
      await engine.settle();
      if (how === 'terminate')
        await cleanUpTerminated(world.runningApp(clock), namedWorkflow(runtime.app, workflow), [id]);
      return (await access.runOf(workflow, id)) ?? changed;
    };

  return {
    ...inspector,
    get: (path, given) => route('GET', path, undefined, given),
    post: (path, body, given) => route('POST', path, body, given),
    now: () => new Date(clock.now()),
    settle: () => engine.settle(),
    deploy: async (next) => engine.deploy(appOf(next, options.contracts, 'deploy')),
    advance: async (duration) => engine.advance(toMillis(duration, 'advance')),

    async postWebhook(name, body, webhookOptions = {}) {
      checkOptions('postWebhook', webhookOptions, ['headers', 'id', 'verify', 'url']);
      return loudly((logged) => postWebhook(logged, name, body, webhookOptions));
    },
    async dispatch(operation, input, callOptions = {}) {
      checkOptions('dispatch', callOptions, ['caller', 'idempotencyKey']);
      return call(runtime, operation, input, {
        ...callOptions,
        correlationId: clock.newId(clock.now()),
      }) as Promise<never>;
    },
    async query(query, input, callOptions = {}) {
      checkOptions('query', callOptions, ['caller']);
      return callQuery(runtime, query, input, callOptions) as Promise<never>;
    },
    async seed(aggregate: Aggregate, id: string, state: unknown, seedOptions: { readonly version?: number } = {}) {
      checkOptions('seed', seedOptions, ['version']);
      const ref = aggregateRef(moduleOf(world.app, aggregate), aggregate, id);
      const { stored, json } = await seedOf(aggregate, id, state, seedOptions.version ?? aggregate.version);
      await commit(async (unit) => (await unit.track(stored, ref)).set(json, false));
      if (stored === aggregate) return;
      // Today's declarations can read only the upgraded state, so it is indexed as a pass would do it.
      await commit(async (unit) => {
        if (!indexesOf(moduleOf(world.app, aggregate)).some((index) => index.aggregate === aggregate.storedAs)) return;
        const tracked = await unit.track(aggregate, ref);
        tracked.touchIfOutdated();
        for (const unique of aggregate.unique) await unit.markers.take(tracked, unique);
      });
    },
    async deliver(contract, data, deliverOptions = {}) {
      checkOptions('deliver', deliverOptions, ['subject']);
      const { subject } = deliverOptions;
      const own = world.app.modules
        .flatMap(({ commands }) => commands)
        .find(({ emits }) => emits.some(({ name }) => name === contract.name));
      if (own && subject !== undefined) {
        throw definitionError(
          'deliver',
          `${own.name} emits "${contract.name}" and gives it its order. Dispatch that, or leave out "subject".`,
        );
      }
      const heard = [...world.app.subscribers, ...world.app.listeners].flatMap(({ events }) => [...events.keys()]);
      if (!heard.includes(contract.name)) {
        throw new EventspineError(
          'unknown_name',
          `Nothing listens to "${contract.name}". ${suggest(contract.name, heard)}`,
        );
      }
      const json = await toStorable(contract.schema, data, `The event ${contract.name}`);
      const [event] = await commit(async (unit) => {
        unit.events.push({ contract, data: json, ...(await standIn(world.store, unit, subject)) });
      });
      const { meta } = readEnvelope(world.log.findLast(({ id }) => id === event?.id)?.envelope ?? '');
      await engine.settle();
      return meta;
    },
    async deliverInbound(name, event) {
      const { queue } = findNamed(
        'inbound rule',
        world.deployed.filter(({ inbound }) => inbound),
        name,
      );
      const body = foreignEventOf(event, clock);
      // A message that cannot be read gets no row, so nothing in the test would show that it was not handled.
      readEnvelope(body);
      queue.add(body);
      await engine.settle();
    },
    async redeliver(eventId) {
      const event = world.log.find(({ id }) => id === eventId);
      if (!event) throw new EventspineError('unknown_event', `No event has the id "${eventId}".`);
      await world.publish([event]);
      await engine.settle();
    },
    cancel: endRun('cancel'),
    terminate: endRun('terminate'),
    async redrive(subscription, ...eventIds) {
      const ids = eventIds.length > 0 ? eventIds : 'all';
      await redrive(world.runningApp(clock), { subscription, ids, perSecond: Infinity });
      await engine.settle();
    },
    async discard(subscription, ...eventIds) {
      await discard(world.runningApp(clock), { subscription, ids: eventIds.length > 0 ? eventIds : 'all' });
      await engine.settle();
    },

    expectEmitted(contract, fields = {}) {
      const has = (data: unknown): boolean =>
        Object.entries(fields).every(([name, value]) => !findDifference(ownField(Object(data), name), value));
      if (inspector.events(contract).some(({ data }) => has(data))) return;
      const show = (value: unknown): string => inspect(value, { depth: 6, breakLength: Infinity });
      fail(`No ${contract.name} was emitted${Object.keys(fields).length > 0 ? ` with ${show(fields)}` : ''}.`, {
        Emitted: inspector.events().map(({ type, data }) => `${type} ${show(data)}`),
        'Events that await settle()': undelivered(world),
        Runs: describeRuns(world),
      });
    },
    expectHandled() {
      const failed = inspector
        .deliveries()
        .filter(({ status }) => ['retrying', 'dead', 'discarded'].includes(status))
        .filter((delivery) => !fellBack(world, delivery));
      const waiting = undelivered(world);
      if (failed.length + waiting.length === 0) return;
      fail('Not every event was handled.', {
        Failed: failed.map(describeDelivery),
        'Events that await settle()': waiting,
        Runs: describeRuns(world),
      });
    },
  };
}
