// Stops the reads of an index in which a pass has found a difference, since other aggregates may be missing from it too.
import { EventspineError } from '../../../model/errors.js';
import type { Runtime } from '../../ports.js';
import { isReadable } from '../../state/marks.js';
import type { Mark } from '../../support/records.js';

const MAX_TRIES = 10;

export type Distrust = (indexIds: readonly string[]) => Promise<void>;

/**
 * Call the result before the repair. A repair that came first would leave no trace if the indexer then crashed.
 * @param marks the module's marks as the task began
 */
export function distrusting({ store, clock }: Runtime, module: string, marks: readonly Mark[]): Distrust {
  const isOnTrust = (mark: Mark): boolean => mark.stage !== 'finished' && isReadable(mark);
  let trusted = marks.filter(isOnTrust);
  return async (indexIds) => {
    for (let tries = 0; ; tries++) {
      const affected = trusted.filter(({ index }) => indexIds.includes(index));
      if (affected.length === 0) return;
      if (tries >= MAX_TRIES) throw new EventspineError('storage_failed', 'A sweep keeps writing the marks.');
      for (const mark of affected) await store.putMark({ ...mark, trust: 'none', rev: clock.newId(clock.now()) }, mark);
      trusted = (await store.readMarks(module)).marks.filter(isOnTrust);
    }
  };
}
