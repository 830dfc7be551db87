import type { Aggregate } from './aggregate.js';
import { checkKind, checkOptions } from './checks.js';
import type { Command } from './command.js';

export interface Exposure {
  readonly kind: 'exposure';
  readonly target: Command | Aggregate;
}

/** Gives a command or an aggregate a route, for callers whom IAM allows. */
export function expose(target: Command | Aggregate, options: Record<string, never> = {}): Exposure {
  checkKind('expose', 'target', target, 'command', 'aggregate');
  checkOptions(`expose(${target.name})`, options, []);
  return { kind: 'exposure', target };
}
