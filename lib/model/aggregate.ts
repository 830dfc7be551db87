import { checkName, checkOptions, checkSchema } from './checks.js';
import type { OutputOf, Schema } from './inference.js';

export interface Aggregate<S extends Schema = Schema> {
  readonly kind: 'aggregate';
  readonly name: string;
  readonly storedAs: string;
  readonly schema: S;
}

export type StateOf<A extends Aggregate> = OutputOf<A['schema']>;

/** An aggregate as it stood at one version. */
export interface Snapshot<State = unknown> {
  readonly id: string;
  readonly version: number;
  readonly state: State;
}

/** Reads an aggregate of one's own module, consistently. */
export type Read = <A extends Aggregate>(aggregate: A, id: string) => Promise<Snapshot<StateOf<A>> | undefined>;

export interface AggregateOptions {
  /** Stands for the name in stored keys. Set it to the old name when you rename. */
  readonly storedAs?: string;
}

/** Declares one item of state with a version counter. It belongs to the module whose commands change it. */
export function aggregate<S extends Schema>(name: string, schema: S, options: AggregateOptions = {}): Aggregate<S> {
  const subject = `aggregate "${checkName('aggregate', name)}"`;
  checkSchema(subject, 'schema', schema);
  checkOptions(subject, options, ['storedAs']);
  return { kind: 'aggregate', name, storedAs: checkName(subject, options.storedAs ?? name), schema };
}
