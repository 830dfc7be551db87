// Runs a workflow's code against its journal. It answers the tools that have finished, and begins none.
import { definitionError, EventspineError } from '../../model/errors.js';
import type { Received } from '../../model/selector.js';
import { isRejection, Rejection } from '../../model/verdicts.js';
import type { Journal, KeptEvent, ToolEntry } from '../state/journal.js';
import { ObservedPromise } from '../support/observed-promise.js';
import { refusalMessage } from './call-failures.js';
import { REQUESTS, type Request, withOwnData } from './requests.js';

/** All that a replay needs beside the journal. None of it does I/O. */
export interface Code {
  /** Such as `Checkout "o-1"`, for messages. */
  readonly label: string;
  readonly id: string;
  readonly run: (context: object) => unknown;
  /** Reads a kept event by its contract. */
  receive(event: KeptEvent): Promise<Received>;
  /** Resolves once the code has run as far as it can. */
  idle(): Promise<void>;
}

export type Outcome = { readonly value: unknown } | { readonly error: unknown };

/** A tool that the code has called, and that has not answered. */
export interface Pending {
  readonly request: Request;
  /** Whether it was called after the function had ended. */
  readonly isLate: boolean;
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: unknown) => void;
}

export class Replay {
  /** By name, in the order of their calls. */
  readonly pending = new Map<string, Pending>();
  readonly entries: Map<string, ToolEntry>;
  /** In the order in which they were registered. One that was withdrawn keeps its place. */
  readonly undos: ((() => unknown) | undefined)[] = [];
  /** How the function that is running has ended: `run`, or later an undo. */
  outcome: Outcome | undefined;
  private readonly reached = new Set<string>();
  /** What each tool has given the function that is running, by name. */
  private readonly promises = new Map<string, ObservedPromise<unknown>>();
  private isUndoing = false;
  /** A wrong use of a tool. It is never thrown into the code, where a `catch` could swallow it. */
  private fault: { readonly error: unknown } | undefined;
  private time = 0;
  private isClosed = false;

  constructor(
    private readonly code: Code,
    private readonly journal: Journal,
  ) {
    this.entries = new Map(journal.tools.map((entry) => [entry.name, entry]));
  }

  async beginRun(): Promise<void> {
    const { start, version } = this.journal;
    const received = await this.code.receive(start as KeptEvent);
    this.time = Date.parse(received.meta.time);
    const tools = Object.entries(REQUESTS).map(([tool, read]) => [
      tool,
      (...args: unknown[]) => this.ask(() => Reflect.apply(read, undefined, args)),
    ]);
    const own = {
      id: this.code.id,
      version,
      now: () => new Date(this.time),
      undo: (fn: () => unknown) => this.register(fn),
    };
    this.start(() => this.code.run({ ...received, ...Object.fromEntries(tools), ...own }));
  }

  /** Whatever the function before it still awaits is never answered. */
  beginUndo(fn: () => unknown): void {
    for (const name of this.pending.keys()) if (!this.entries.has(name)) this.reached.delete(name);
    this.pending.clear();
    this.promises.clear();
    this.isUndoing = true;
    this.start(fn);
  }

  /** A tool whose work or refusal would go unnoticed, now that the function has returned. */
  findForgotten(): string | undefined {
    return [...this.promises].find(([name, { isObserved }]) => {
      const entry = this.entries.get(name);
      if (!entry) return !this.pending.get(name)?.isLate;
      return !isObserved && (entry.order === undefined || entry.refusal !== undefined);
    })?.[0];
  }

  private start(fn: () => unknown): void {
    this.outcome = undefined;
    void (async () => fn())().then(
      (value) => (this.outcome = { value }),
      (error: unknown) => (this.outcome = { error }),
    );
  }

  /**
   * Answers finished tools one at a time, the one that finished first before the others, so that a race has the same
   * winner in every replay. It ends when none is left, or when the code has called the tool named `until`.
   */
  async catchUp(until?: string): Promise<void> {
    for (;;) {
      await this.code.idle();
      if (this.fault) throw this.fault.error;
      if (until !== undefined && this.pending.has(until)) return;
      let first: ToolEntry | undefined;
      for (const name of this.pending.keys()) {
        const entry = this.entries.get(name);
        if ((entry?.order ?? Infinity) < (first?.order ?? Infinity)) first = entry;
      }
      if (!first) return;
      await this.answer(first);
    }
  }

  /** Throws if the journal holds such a tool that the code has not called. */
  checkReached(counts: (entry: ToolEntry) => boolean): void {
    const missed = this.journal.tools.find((entry) => !this.reached.has(entry.name) && counts(entry));
    if (missed) throw this.diverged(`its code no longer reaches the ${missed.kind} "${missed.name}"`);
  }

  diverged(problem: string): EventspineError {
    return new EventspineError(
      'run_diverged',
      `${this.code.label} cannot go on: ${problem}. Deploy code that goes the way that this run went, and raise "version" to change what lies behind a run. If no code has changed, "run" depends on something other than its tools.`,
    );
  }

  close(): void {
    this.isClosed = true;
  }

  private async answer({ name, kind, value, refusal, ended = 0 }: ToolEntry): Promise<void> {
    const { resolve, reject } = this.pending.get(name) as Pending;
    this.pending.delete(name);
    this.time = Math.max(this.time, ended);
    if (refusal) return reject(new Rejection(refusal.code, refusalMessage({ name, refusal })));
    if (value === undefined) return resolve(undefined);
    // The code gets a copy, which it may change.
    resolve(kind === 'waitFor' ? await this.code.receive(value as KeptEvent) : JSON.parse(JSON.stringify(value)));
  }

  private ask(read: () => Request): Promise<unknown> {
    let name: string | undefined;
    const answer = new ObservedPromise((resolve, reject) => {
      this.checkOpen();
      this.guarded(() => {
        const request = read();
        this.checkName(request);
        ({ name } = request);
        this.reached.add(name);
        const kept = this.entries.has(name) ? request : withOwnData(request);
        this.pending.set(name, { request: kept, isLate: this.outcome !== undefined, resolve, reject });
      });
    });
    if (name !== undefined) this.promises.set(name, answer);
    // An unhandled rejection would end the process, and the rest of the batch with it.
    answer.catch(() => undefined);
    answer.isObserved = false;
    return answer;
  }

  private checkOpen(): void {
    if (!this.isClosed) return;
    throw new EventspineError('late_step', `${this.code.label} used a tool from outside "run", such as within a call.`);
  }

  private checkName({ name, kind }: Request): void {
    if (this.reached.has(name)) {
      const fix = 'Give each tool a name of its own. In a loop, put a number or an id in it.';
      throw new EventspineError('name_reused', `${this.code.label} uses the name "${name}" twice. ${fix}`);
    }
    const stored = this.entries.get(name)?.kind ?? kind;
    if (stored !== kind) throw this.diverged(`"${name}" was a ${stored}, and is now a ${kind}`);
  }

  private register(fn: () => unknown): () => void {
    this.checkOpen();
    this.guarded(() => {
      if (typeof fn !== 'function') throw definitionError('undo', 'give it a function, such as () => step(…).');
      if (this.isUndoing) throw definitionError('undo', 'it cannot be used within an undo, since nothing undoes that.');
    });
    const index = this.undos.push(fn) - 1;
    return () => {
      this.checkOpen();
      this.undos[index] = undefined;
    };
  }

  private guarded(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fault ??= { error };
    }
  }
}

/** The arguments of a tool that has begun, found by replaying the run as far as that tool. */
export async function findRequest(code: Code, journal: Journal, { name, kind, undo }: ToolEntry): Promise<Request> {
  const replay = new Replay(code, journal);
  try {
    await replay.beginRun();
    await replay.catchUp(undo === undefined ? name : undefined);
    const mainOutcome = replay.outcome;
    for (let index = replay.undos.length - 1; undo !== undefined && index >= undo; index--) {
      const fn = replay.undos[index];
      if (!fn || journal.skipped?.includes(index)) continue;
      replay.beginUndo(fn);
      await replay.catchUp(name);
    }
    const found = replay.pending.get(name)?.request;
    if (found) return found;
    if (undo === undefined && mainOutcome && 'error' in mainOutcome && !isRejection(mainOutcome.error))
      throw mainOutcome.error;
    throw replay.diverged(`its code no longer reaches the ${kind} "${name}"`);
  } finally {
    replay.close();
  }
}
