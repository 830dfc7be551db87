import type { Aggregate } from './aggregate.js';
import { checkList, checkName, checkOptions, checkUnique } from './checks.js';
import type { Command } from './command.js';
import { definitionError } from './errors.js';
import { type EventContract, ownerOf } from './event.js';
import type { Exposure } from './expose.js';
import type { Subscription } from './subscription.js';

const RESERVED_NAMES = new Map([
  ['webhooks', 'it is the first part of the routes for webhooks'],
  ['aws', 'EventBridge keeps that source for AWS'],
  ['eventspine', "it is the source of the framework's own events"],
]);

export interface Module {
  readonly kind: 'module';
  readonly name: string;
  readonly storedAs: string;
  readonly system: string;
  readonly commands: readonly Command[];
  readonly subscriptions: readonly Subscription[];
  readonly http: readonly Exposure[];
  /** The aggregates that its commands change. */
  readonly aggregates: readonly Aggregate[];
  /** Every event that it may emit. */
  readonly emits: readonly EventContract[];
}

export interface ModuleOptions {
  readonly commands?: readonly Command[];
  readonly subscriptions?: readonly Subscription[];
  /** Its routes. Nothing else is reachable from outside. */
  readonly http?: readonly Exposure[];
  /** The name of the system that it deploys as. @default `<Name>System` */
  readonly system?: string;
  /** Stands for the name in stored keys and construct ids. Set it to the old name when you rename. */
  readonly storedAs?: string;
}

/** Declares a sub-domain: its commands, what it reacts to, and its routes. */
export function defineModule(name: string, options: ModuleOptions): Module {
  const subject = `module "${checkName('module', name)}"`;
  checkOptions(subject, options, ['commands', 'subscriptions', 'http', 'system', 'storedAs']);
  const commands = checkList(subject, 'commands', options.commands, 'command');
  const module: Module = {
    kind: 'module',
    name,
    storedAs: checkName(subject, options.storedAs ?? name),
    system: options.system === undefined ? defaultSystem(name) : checkName(subject, options.system),
    commands,
    subscriptions: checkList(subject, 'subscriptions', options.subscriptions, 'subscription'),
    http: checkList(subject, 'http', options.http, 'exposure'),
    aggregates: [...new Set(commands.map((command) => command.aggregate))],
    emits: [...new Set(commands.flatMap((command) => command.emits))],
  };
  checkNames(subject, module);
  checkOwnership(subject, module);
  return module;
}

function defaultSystem(name: string): string {
  return `${name.replace(/(?:^|[-_]+)(.)/g, (_, first: string) => first.toUpperCase())}System`;
}

function checkNames(subject: string, module: Module): void {
  for (const name of [module.name, module.storedAs]) {
    const reason = RESERVED_NAMES.get(name);
    if (reason) throw definitionError(subject, `"${name}" is reserved, because ${reason}. Choose another name.`);
  }
  const unique = (what: string, names: string[]): void => checkUnique(subject, what, names);
  const nameOf = ({ name }: { name: string }): string => name;
  const storedNameOf = ({ storedAs }: { storedAs: string }): string => storedAs;
  unique('commands named', module.commands.map(nameOf));
  unique('aggregates named', module.aggregates.map(nameOf));
  unique('aggregates stored as', module.aggregates.map(storedNameOf));
  unique('events named', module.emits.map(nameOf));
  unique('subscriptions named', module.subscriptions.map(nameOf));
  unique('subscriptions stored as', module.subscriptions.map(storedNameOf));
  unique(
    'routes for',
    module.http.map(({ target }) => `${target.kind} ${target.name}`),
  );
}

function checkOwnership(subject: string, module: Module): void {
  const fail = (problem: string): never => {
    throw definitionError(subject, problem);
  };
  for (const { name } of module.emits) {
    if (![module.name, module.storedAs].includes(ownerOf(name))) {
      fail(`it emits "${name}", which belongs to "${ownerOf(name)}". Its own events start with "${module.name}.".`);
    }
  }
  for (const { name, command, systems } of module.subscriptions) {
    if (!module.commands.includes(command)) {
      fail(`subscription "${name}" dispatches "${command.name}". Add that to this module's "commands".`);
    }
    if (systems && !systems.includes(module.system)) {
      fail(`subscription "${name}" is for [${systems.join(', ')}], but this module deploys as "${module.system}".`);
    }
  }
  for (const { target } of module.http) {
    if (target.kind === 'aggregate' && !module.aggregates.includes(target)) {
      fail(`it exposes "${target.name}", which none of its commands changes. Expose it from the module that owns it.`);
    }
    if (target.kind === 'command' && !module.commands.includes(target)) {
      fail(`it exposes "${target.name}". Add that to this module's "commands".`);
    }
  }
}
