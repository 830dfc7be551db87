// An index's mark says whether it can be relied on: once every stored aggregate has been indexed, and while a later pass
// checks it and has found no difference.
import type { Aggregate } from '../../model/aggregate.js';
import { EventspineError } from '../../model/errors.js';
import { type IndexPlan, listByPlan } from '../../model/index-plan.js';
import type { CommandStore } from '../ports.js';
import type { Mark, ModuleMarks } from '../support/records.js';
import { Refusal } from '../support/refusal.js';

export function isReadable({ stage, trust }: Mark): boolean {
  return stage === 'finished' || trust === 'all' || trust === 'reads';
}

/** Whether the mark is about the states that this code sees after `upgrade`. */
export function hasStateVersion(mark: Mark, index: IndexPlan): boolean {
  return (mark.stateVersion ?? 1) === index.stateVersion;
}

/** The module's marks if this index has a mark that passes the test, and otherwise undefined. */
async function marksIf(
  store: CommandStore,
  module: string,
  { id, version }: IndexPlan,
  test: (mark: Mark) => boolean,
): Promise<ModuleMarks | undefined> {
  const passes = ({ marks }: ModuleMarks): boolean =>
    marks.some((mark) => mark.index === id && mark.version === version && test(mark));
  const marks = await store.readMarks(module, passes);
  return passes(marks) ? marks : undefined;
}

/** Throws unless the list or unique value can be read. */
export async function requireFinished(store: CommandStore, module: string, index: IndexPlan): Promise<ModuleMarks> {
  const marks = await marksIf(store, module, index, isReadable);
  if (marks) return marks;
  throw indexBuilding(index.label);
}

/**
 * Whether every stored aggregate has the marker of its value. A wrong read passes, but a value that is taken twice stays
 * so. That is why this does not wait for a difference to be found, nor for the sweeper to learn of a new state version.
 */
export async function canTakeValues(store: CommandStore, module: string, index: IndexPlan): Promise<boolean> {
  const isComplete = (mark: Mark): boolean =>
    hasStateVersion(mark, index) && (mark.stage === 'finished' || mark.trust === 'all');
  return (await marksIf(store, module, index, isComplete)) !== undefined;
}

/** Throws if a pass is repairing the list. Every commit keeps a `listBy`, so it is read even before it has a mark. */
export async function requireListBy(store: CommandStore, module: string, aggregate: Aggregate): Promise<void> {
  const { id, label } = listByPlan(aggregate);
  const isWhole = ({ marks }: ModuleMarks): boolean => marks.every((mark) => mark.index !== id || isReadable(mark));
  if (!isWhole(await store.readMarks(module, isWhole))) throw indexBuilding(label);
}

/** The error for a list's entry that does not follow from its state. If a pass will repair it, the reader need only wait. */
export async function staleEntry(store: CommandStore, module: string, index: IndexPlan, id: string): Promise<Error> {
  const mark = (await store.readMarks(module)).marks.find((one) => one.index === index.id);
  if (mark?.stage !== 'finished' || !hasStateVersion(mark, index)) return indexBuilding(index.label);
  return new EventspineError(
    'index_stale',
    `The list ${index.label} does not match the state of ${JSON.stringify(id)}. If something that its "by" or "sort" calls has changed, raise its "version". If older code has written since it was indexed, run: eventspine reindex ${index.label}`,
  );
}

export function indexBuilding(label: string): Refusal {
  return new Refusal('index_building', `${label} is still being indexed. Try again later.`);
}
