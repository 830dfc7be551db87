import type { Aggregate } from './aggregate.js';
import { checkList, checkName, checkOptions, checkUnique } from './checks.js';
import { definitionError, EventspineError } from './errors.js';
import type { EventContract } from './event.js';
import type { Module } from './module.js';
import type { Subscription } from './subscription.js';
import { suggest } from './suggest.js';

/** A subscription in its place in an app. */
export interface Subscriber extends Subscription {
  readonly module: Module;
  /** The events that it receives, by name. */
  readonly events: ReadonlyMap<string, EventContract>;
}

export interface App {
  readonly kind: 'app';
  readonly name: string;
  readonly modules: readonly Module[];
  readonly subscribers: readonly Subscriber[];
}

/** Declares the whole, and checks that its modules fit together. Make it the default export of the entry file. */
export function defineApp(name: string, options: { readonly modules: readonly Module[] }): App {
  const subject = `app "${checkName('app', name)}"`;
  checkOptions(subject, options, ['modules']);
  const modules = checkList(subject, 'modules', options.modules, 'module');
  if (modules.length === 0) throw definitionError(subject, '"modules" must list at least one module.');
  checkUnique(
    subject,
    'modules named',
    modules.flatMap((module) => [...new Set([module.name, module.storedAs])]),
  );
  checkUnique(
    subject,
    'systems named',
    modules.map((module) => module.system),
  );
  checkAggregateOwners(subject, modules);

  const emitted = new Map(modules.flatMap((module) => module.emits).map((contract) => [contract.name, contract]));
  const subscribers = modules.flatMap((module) =>
    module.subscriptions.map((declared) => ({ ...declared, module, events: eventsOf(declared, emitted) })),
  );
  checkUnique(
    subject,
    'subscriptions named',
    subscribers.map((subscriber) => subscriber.name),
  );
  return { kind: 'app', name, modules, subscribers };
}

function eventsOf(declared: Subscription, emitted: ReadonlyMap<string, EventContract>): Map<string, EventContract> {
  for (const { name } of declared.on) {
    if (!emitted.has(name)) {
      throw definitionError(
        `subscription "${declared.name}"`,
        `no module emits "${name}". Add its module to the app, or the event to a command's "emits". ${suggest(name, emitted.keys())}`,
      );
    }
  }
  return new Map(declared.on.map((contract) => [contract.name, contract]));
}

function checkAggregateOwners(subject: string, modules: readonly Module[]): void {
  const owners = new Map<Aggregate, Module>();
  for (const module of modules) {
    for (const aggregate of module.aggregates) {
      const owner = owners.get(aggregate);
      if (owner) {
        throw definitionError(
          subject,
          `both "${owner.name}" and "${module.name}" change the aggregate "${aggregate.name}". Keep its commands in one module, and let the other emit an event.`,
        );
      }
      owners.set(aggregate, module);
    }
  }
}

/** @param what such as "module", for the error */
export function findNamed<T extends { readonly name: string }>(what: string, among: readonly T[], name: string): T {
  const found = among.find((item) => item.name === name);
  if (found) return found;
  const names = among.map((item) => item.name);
  throw new EventspineError('unknown_name', `There is no ${what} "${name}". ${suggest(name, names)}`);
}
