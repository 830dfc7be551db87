// One turn of a run. It replays the code, and begins new tools until all that is left must wait. It changes the journal
// that it is given, and does all else through its stage.
import { definitionError, EventspineError } from '../../model/errors.js';
import { LIMITS } from '../../model/limits.js';
import { isRejection } from '../../model/verdicts.js';
import { shortened } from '../delivery/protocol.js';
import type { RunWork } from '../events/tasks.js';
import type { Journal, ToolEntry } from '../state/journal.js';
import { toJson } from '../support/validation.js';
import { bytesOf, checkRoom, finish, isWork, openEntries, type ToolOutcome, tooLarge } from './entries.js';
import { type Code, type Outcome, Replay } from './replay.js';
import type { Request, RequestOf, Wait } from './requests.js';

/** The commit that a turn fills. */
export interface Stage {
  readonly now: number;
  /** The names of the events that the workflow may wait for. */
  readonly awaits: readonly string[];
  /** Gets the names of the tools that the code still awaited when its run completed. */
  readonly leftBehind: string[];
  /** Keeps all that `work` stages, or none of it. False if it has to wait for another commit. */
  add(work: () => Promise<void>): Promise<boolean>;
  /** Gives the answer or the refusal, and throws any other failure. */
  step(request: RequestOf<'step'>, isUndo: boolean): Promise<ToolOutcome>;
  emit(request: RequestOf<'emit'>): Promise<void>;
  leave(task: RunWork, notBefore?: number): void;
}

/** `full` means that another turn must go on at once. */
type Progress = 'ended' | 'waiting' | 'full';

export async function takeTurn(code: Code, journal: Journal, stage: Stage): Promise<Progress> {
  const replay = new Replay(code, journal);
  let progress: Progress = 'full';
  try {
    progress = await new Turn(code, journal, stage, replay).runToEnd();
    return progress;
  } finally {
    replay.close();
    const isIdle = progress === 'waiting' && !openEntries(journal).some(({ kind }) => isWork(kind));
    journal.status = (progress === 'ended' && journal.ending?.status) || activeStatus(journal, isIdle);
  }
}

export function activeStatus({ ending }: Journal, isIdle = false): Journal['status'] {
  if (ending && ending.status !== 'completed') return 'undoing';
  return isIdle ? 'waiting' : 'running';
}

class Turn {
  /** The number of the undo that is running. */
  private undo: number | undefined;
  /** The journal's size, once a new tool has needed it. */
  private bytes: number | undefined;

  constructor(
    private readonly code: Code,
    private readonly journal: Journal,
    private readonly stage: Stage,
    private readonly replay: Replay,
  ) {}

  async runToEnd(): Promise<Progress> {
    const { replay, journal } = this;
    await replay.beginRun();
    let progress = await this.drive();
    const undos = journal.ending?.status === 'completed' ? 0 : replay.undos.length;
    for (let index = undos - 1; progress === 'ended' && index >= 0; index--) {
      const fn = replay.undos[index];
      if (!fn || journal.skipped?.includes(index)) continue;
      this.undo = index;
      journal.undoing = index;
      replay.beginUndo(fn);
      progress = await this.drive();
    }
    if (progress !== 'ended') return progress;
    this.checkReached();
    journal.undoing = undefined;
    return progress;
  }

  /** Takes `run` or one undo as far as it goes. */
  private async drive(): Promise<Progress> {
    const { replay, journal, code } = this;
    for (;;) {
      await replay.catchUp();
      const pending = [...replay.pending.values()].map(({ request }) => request);
      if (this.isOver(replay.outcome)) {
        if (pending.some(({ name, kind }) => isWork(kind) && replay.entries.has(name))) return 'waiting';
        if (journal.ending?.status === 'completed') this.stage.leftBehind.push(...replay.pending.keys());
        return 'ended';
      }
      this.checkReached();
      const [first] = pending;
      if (!first) {
        throw new EventspineError(
          'run_stalled',
          `${code.label} awaits something other than its tools. Put outside work in "call", and wait with "sleep".`,
        );
      }
      checkWaitIsAlone(code, pending);
      const next = pending.find(({ name }) => !replay.entries.has(name));
      if (replay.undos.length > 0) journal.undos = replay.undos.length;
      if (next && !(await this.begin(next))) return 'full';
      if (!next && !(first.kind === 'waitFor' && (await this.takeLetter(first)))) return 'waiting';
    }
  }

  /** Whether no new tool may begin. It records how `run` has ended, and throws a failure that is no refusal. */
  private isOver(outcome: Outcome | undefined): boolean {
    const { journal, replay, code } = this;
    const isMain = this.undo === undefined;
    const error =
      outcome && ('error' in outcome ? outcome : outcome.value instanceof Error && { error: outcome.value });
    if (error && !(isMain && isRejection(error.error))) throw error.error;
    if (isMain && journal.ending) {
      replay.checkReached(({ undo }) => undo === undefined);
      return true;
    }
    if (!outcome) return false;
    const forgotten = error ? undefined : replay.findForgotten();
    if (forgotten) throw new EventspineError('not_awaited', `${code.label} returned without "${forgotten}". Await it.`);
    if (!isMain) return true;
    this.checkReached();
    if (error && isRejection(error.error)) {
      journal.ending = { status: 'failed', error: { code: error.error.code, message: shortened(error.error.message) } };
    } else if ('value' in outcome) {
      const result =
        outcome.value === undefined ? undefined : JSON.parse(toJson(outcome.value, `The result of ${code.label}`));
      checkRoom(
        code.label,
        { ...journal, ending: { status: 'completed', result } },
        'its result',
        bytesOf(journal) + bytesOf(result),
      );
      journal.ending = { status: 'completed', result };
    }
    return true;
  }

  private checkReached(): void {
    const { skipped = [] } = this.journal;
    this.replay.checkReached(({ undo = -1 }) => !skipped.includes(undo));
  }

  private async begin(request: Request): Promise<boolean> {
    const { journal, stage, code, undo } = this;
    const { name, kind } = request;
    if (undo === undefined && journal.tools.length >= LIMITS.runNames) {
      throw tooLarge(
        code.label,
        `it has used ${LIMITS.runNames} names. Use "each" for a list, and a timer for what recurs`,
      );
    }
    const entry: ToolEntry = { name, kind, began: stage.now, undo };
    let outcome: ToolOutcome | undefined;
    let bytes = this.bytes ?? bytesOf(journal);
    const isAdded = await stage.add(async () => {
      outcome = await this.stageTool(request, entry);
      bytes += bytesOf({ ...entry, ...outcome, order: LIMITS.runNames, ended: stage.now });
      checkRoom(code.label, journal, `"${name}"`, bytes);
    });
    if (!isAdded) return false;
    this.bytes = bytes;
    journal.tools.push(entry);
    this.replay.entries.set(name, entry);
    if (outcome) finish(journal, entry, outcome, stage.now);
    return true;
  }

  /** Gives the outcome of a tool that finishes in this commit. */
  private async stageTool(request: Request, entry: ToolEntry): Promise<ToolOutcome | undefined> {
    const { stage } = this;
    const { name } = request;
    const isUndo = this.undo !== undefined;
    const endOf = (wait: Wait): number => (typeof wait === 'number' ? stage.now + wait : wait.getTime());
    const wakeAt = (until: number): void => {
      Object.assign(entry, { until });
      stage.leave({ kind: 'wake', name }, until);
    };
    switch (request.kind) {
      case 'step':
        return stage.step(request, isUndo);
      case 'emit':
        return stage.emit(request).then(() => ({}));
      case 'call':
        stage.leave({ kind: 'call', name, throws: (request.throws && !isUndo) || undefined, limit: request.limit });
        return undefined;
      case 'sleep':
        wakeAt(endOf(request.wait));
        return undefined;
      case 'waitFor': {
        const { events, wait } = request;
        const unknown = events.find((event) => !stage.awaits.includes(event));
        if (unknown)
          throw definitionError(`waitFor "${name}"`, `add a correlate() for ${unknown} to the workflow's "awaits".`);
        Object.assign(entry, { events });
        if (wait !== undefined && !(await this.findLetter(request, endOf(wait)))) wakeAt(endOf(wait));
        return undefined;
      }
      case 'each': {
        const { aggregate, query, limit } = request;
        entry.paging = { aggregate: aggregate.storedAs, query, limit, open: [], dead: [], done: 0, discarded: 0 };
        // The first page is read after this commit, so that it shows the steps before it.
        stage.leave({ kind: 'look', name, waitedMs: 0 });
        return undefined;
      }
    }
  }

  /** An event that was committed after `until` does not fit, even if it has arrived before the timeout. */
  private async findLetter(
    { name, events, where }: RequestOf<'waitFor'>,
    until = Infinity,
  ): Promise<Journal['mailbox'][number] | undefined> {
    for (const letter of this.journal.mailbox) {
      if ('timeout' in letter) {
        if (letter.timeout === name) return letter;
      } else if (events.includes(letter.meta.type) && Date.parse(letter.meta.time) <= until) {
        if (!where || (await where(await this.code.receive(letter)))) return letter;
      }
    }
    return undefined;
  }

  private async takeLetter(request: RequestOf<'waitFor'>): Promise<boolean> {
    const { journal } = this;
    const entry = this.replay.entries.get(request.name) as ToolEntry;
    const letter = await this.findLetter(request, entry.until);
    if (!letter) return false;
    journal.mailbox = journal.mailbox.filter((other) => other !== letter && !('timeout' in other));
    finish(journal, entry, { value: 'timeout' in letter ? undefined : letter }, this.stage.now);
    return true;
  }
}

/** The loser of a race would take an event that nothing then looks at. */
function checkWaitIsAlone({ label }: Code, pending: readonly Request[]): void {
  const wait = pending.find(({ kind }) => kind === 'waitFor');
  const other = pending.find((request) => request !== wait);
  if (!wait || !other) return;
  throw new EventspineError(
    'wait_not_alone',
    `${label} waits for "${wait.name}" while "${other.name}" is open. Give one waitFor a list of events and a "timeout", and await other tools before or after it. To wait for two events, await one and then the other.`,
  );
}
