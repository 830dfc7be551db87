import type { Aggregate } from './aggregate.js';
import { checkKind, checkOptions } from './checks.js';
import type { Operation } from './operation.js';

export interface Exposure {
  readonly kind: 'exposure';
  readonly target: Operation | Aggregate;
}

/** Gives a command, a use case or an aggregate a route, for callers whom IAM allows. */
export function expose(target: Operation | Aggregate, options: Record<string, never> = {}): Exposure {
  checkKind('expose', 'target', target, 'command', 'useCase', 'aggregate');
  checkOptions(`expose(${target.name})`, options, []);
  return { kind: 'exposure', target };
}
