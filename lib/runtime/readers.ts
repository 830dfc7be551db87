import type { Aggregate, List, ListQuery, Read } from '../model/aggregate.js';
import { checkOwn, type Module } from '../model/module.js';
import { readAggregate } from './aggregates.js';
import { listAggregates } from './lists.js';
import type { CommandStore } from './ports.js';

/** What a user's function reads one module's aggregates with. */
export function readersOf(store: CommandStore, module: Module): { readonly read: Read; readonly list: List } {
  const own = (aggregate: Aggregate): Aggregate => checkOwn(module, aggregate, 'aggregate');
  return {
    read: (async (aggregate: Aggregate, id: string) => readAggregate(store, module, own(aggregate), id)) as Read,
    list: (async (aggregate: Aggregate, query: ListQuery) =>
      listAggregates(store, module, own(aggregate), query)) as List,
  };
}
