import type { Aggregate, Snapshot } from '../model/aggregate.js';
import { LIMITS } from '../model/limits.js';
import type { Module } from '../model/module.js';
import type { CommandStore } from './ports.js';
import type { AggregateRef, StoredAggregate } from './records.js';
import { Refusal } from './refusal.js';
import { parseWith } from './validation.js';

export function aggregateRef(module: Module, aggregate: Aggregate, id: unknown): AggregateRef {
  if (typeof id !== 'string' || id === '' || Buffer.byteLength(id) > LIMITS.idBytes || !id.isWellFormed()) {
    throw new Refusal('invalid_id', `An id of ${aggregate.name} is 1 to ${LIMITS.idBytes} bytes of well-formed text.`);
  }
  return { module: module.storedAs, aggregate: aggregate.storedAs, id };
}

/** Equal for equal refs. Names hold no slash. */
export function refKey({ module, aggregate, id }: AggregateRef): string {
  return `${module}/${aggregate}/${id}`;
}

export function describeAggregate(aggregate: Aggregate, id: string): string {
  return `${aggregate.name} ${JSON.stringify(id)}`;
}

export function notFound(aggregate: Aggregate, id: string): Refusal {
  return new Refusal('not_found', `${describeAggregate(aggregate, id)} does not exist.`);
}

export interface LoadedState {
  /** As stored, with any fields that the running schema does not know. */
  readonly whole: unknown;
  /** As the running schema reads it. */
  readonly known: unknown;
}

export async function loadState(aggregate: Aggregate, id: string, stored: StoredAggregate): Promise<LoadedState> {
  const whole: unknown = JSON.parse(stored.state);
  return { whole, known: await parseWith(aggregate.schema, whole, `The stored ${describeAggregate(aggregate, id)}`) };
}

export async function readAggregate(
  store: CommandStore,
  module: Module,
  aggregate: Aggregate,
  id: string,
): Promise<Snapshot | undefined> {
  const stored = await store.getAggregate(aggregateRef(module, aggregate, id));
  return stored && { id, version: stored.version, state: (await loadState(aggregate, id, stored)).known };
}
