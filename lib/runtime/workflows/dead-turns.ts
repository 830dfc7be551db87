// A cancel, or a deploy and an event, can bring a run to its end past a turn that is dead.
import { hasEnded } from '../state/journal.js';
import type { CommitStage } from './commit-stage.js';
import { MOVED_ON, readRows } from './rows.js';

/**
 * Closes the dead turns of a run that has ended. Those of a terminated one are closed with its other deliveries.
 * Returns the ids of those that the commit has no room for.
 */
export async function closeDeadTurns(stage: CommitStage, own: string): Promise<string[]> {
  const { journal } = stage;
  if (!journal.hasDied || !hasEnded(journal) || journal.status === 'terminated') return [];
  const ids = (journal.turns ?? []).filter((id) => id !== own);
  for (const [at, row] of (await readRows(stage, ids)).entries()) {
    if (row?.status === 'dead' && !(await stage.add(() => stage.close(ids[at] as string, row, MOVED_ON))))
      return ids.slice(at);
  }
  return [];
}
