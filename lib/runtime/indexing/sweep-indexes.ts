// The sweeper's part in indexing: it keeps one mark for each declared index, and moves their passes on.
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import type { IndexPlan } from '../../model/index-plan.js';
import { codeDiffers } from '../state/fingerprints.js';
import { hasStateVersion } from '../state/marks.js';
import type { Mark } from '../support/records.js';
import type { SweepTarget } from '../sweep/plan.js';
import { checkTasks, newMark, type Pass, scan } from './pass.js';
import type { IndexingRuntime } from './ports.js';

/**
 * Call it before the module's sweep, whose first cursors would make a new module look like an old one. It logs a failure
 * and does not throw, so that the sweep still runs. Any number may run at once.
 */
export async function sweepIndexes(
  runtime: IndexingRuntime,
  module: string,
  subscriptions: readonly SweepTarget[],
  deadline: number,
): Promise<void> {
  const { clock, telemetry } = runtime;
  const failed = (error: unknown): undefined => {
    telemetry.log('error', `indexing failed: ${messageOf(error)}`, { error });
  };
  const target = subscriptions.find(({ indexes }) => indexes);
  const passes = await matchMarks(runtime, module, target?.indexes ?? []).catch(failed);
  if (!target || !passes) return;

  const step = { runtime, target, deadline };
  const running = passes.filter(({ mark }) => mark.stage !== 'finished');
  for (const pass of running) await checkTasks(step, pass).catch(failed);
  await scan(step, running).catch(failed);
  let stalledMs = 0;
  for (const { index, mark } of running) {
    if (mark.stage !== 'finished') stalledMs = Math.max(stalledMs, clock.now() - mark.progressedAt);
    else if (mark.found > 0) telemetry.log('info', `${index.label} is indexed`, { subscription: target.name });
  }
  telemetry.metric('StalledIndexAge', module, Math.floor(stalledMs / SECOND));
}

/** Drops the marks of what is no longer declared, and begins a pass for each index that is new or has changed. */
async function matchMarks(
  { store, clock, oldCodeMs }: IndexingRuntime,
  module: string,
  indexes: readonly IndexPlan[],
): Promise<Pass[]> {
  const { marks, secret } = await store.readMarks(module);
  // This code does not keep such an index up to date, so its mark would be false if it were declared again.
  for (const mark of marks) if (!indexes.some(({ id }) => id === mark.index)) await store.deleteMark(mark);
  const isNewModule = secret === undefined && (await store.listCursors(module)).length === 0;
  if (secret === undefined) await store.createSecret(module);

  const passes: Pass[] = [];
  for (const index of indexes) {
    const stored = marks.find((mark) => mark.index === index.id);
    const mark =
      stored && isCurrent(stored, index)
        ? stored
        : {
            ...newMark(clock, module, index, clock.now() + (isNewModule ? 0 : oldCodeMs)),
            trust: trustIn(stored, index),
          };
    if (mark === stored || (await store.putMark(mark, stored))) passes.push({ index, mark });
  }
  return passes;
}

function isCurrent(mark: Mark, index: IndexPlan): boolean {
  if (mark.version !== index.version) return false;
  // A pass that began with no fingerprint runs to its end, and the index is checked after that.
  return mark.fingerprint === index.fingerprint || (mark.fingerprint === undefined && mark.stage !== 'finished');
}

/** What may rely on the index during its new pass. Undefined if the pass builds it, and does not only check it. */
function trustIn(stored: Mark | undefined, index: IndexPlan): Mark['trust'] {
  if (!stored) return index.kind === 'listBy' ? 'all' : undefined;
  if (stored.version !== index.version) return undefined;
  const before = stored.stage === 'finished' ? 'all' : stored.trust;
  // Most new defaults are those of new fields, which no index reads. They are no reason to hold up new unique values.
  const isSuspect =
    !hasStateVersion(stored, index) ||
    (stored.fingerprint !== undefined && codeDiffers(stored.fingerprint, index.fingerprint));
  return before === 'all' && isSuspect ? 'reads' : before;
}
