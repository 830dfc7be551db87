// The limits on the size of a run.
import { EventspineError } from '../../model/errors.js';
import { LIMITS } from '../../model/limits.js';
import { bytesOf } from '../state/run-log.js';
import type { CommitStage } from './commit-stage.js';
import type { Phase } from './phase.js';

/** Events that no wait is open for leave this much, so that they cannot keep out the one that the run needs. */
const KEPT_FROM_MAILBOX = 1024 * 1024;

/** A run that is ending has as much again, for its undos and for the calls that it waits for. */
export function checkRoom({ label, log }: CommitStage, what: string, addedBytes: number, isNeeded = true): void {
  const limit = LIMITS.runBytes * (log.journal.ending ? 2 : 1) - (isNeeded ? 0 : KEPT_FROM_MAILBOX);
  const bytes = log.bytes + addedBytes;
  if (bytes <= limit) return;
  const fix = isNeeded ? 'Return less, such as an id' : 'Redrive this event once the run waits for it, or has ended';
  throw tooLarge(label, `with ${what} it would have ${bytes} bytes, and has room for ${limit}. ${fix}`);
}

/** Gives the size of a result, which must fit one item. */
export function checkResult(stage: CommitStage, what: string, value: unknown): number {
  const bytes = bytesOf(value);
  if (bytes > LIMITS.stateBytes)
    throw tooLarge(
      stage.label,
      `${what} has ${bytes} bytes, and the limit is ${LIMITS.stateBytes}. Return less, such as an id`,
    );
  checkRoom(stage, what, bytes);
  return bytes;
}

/** Throws, before any of them begins, unless all the tools that the code has called will fit. */
export function checkFanOut(stage: CommitStage, { undo, toBegin, bytesToBegin }: Phase): void {
  const names = stage.log.tools.length + toBegin.size;
  if (undo === undefined && names > LIMITS.runNames) {
    throw tooLarge(
      stage.label,
      `it would use ${names} names, and the limit is ${LIMITS.runNames}. Use "each" for a list, and a timer for what recurs`,
    );
  }
  checkRoom(stage, `${toBegin.size} more of its tools`, bytesToBegin);
}

export function tooLarge(label: string, problem: string): EventspineError {
  return new EventspineError('run_too_large', `${label} is too large: ${problem}.`);
}
