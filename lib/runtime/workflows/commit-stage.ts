// The commit that one turn fills. It says when it is full.
import { LIMITS } from '../../model/limits.js';
import type { WorkflowReaction } from '../../model/reaction.js';
import { taskTypeOf } from '../../model/source.js';
import { Chain } from '../commit/chain.js';
import { countBytes } from '../commit/limits.js';
import { type Consumer, subscriptionRef } from '../delivery/delivery.js';
import type { RunWork } from '../events/tasks.js';
import type { Journal } from '../state/journal.js';
import { bytesOf, type RunLog, TAIL_BYTES } from '../state/run-log.js';
import { PAGE_CHARACTERS } from '../state/run-pages.js';
import type { UnitOfWork } from '../state/unit-of-work.js';
import { finishedTimes, type PagesRef, type UnfinishedRow } from '../support/records.js';
import { Refusal } from '../support/refusal.js';

/** The delivery's row, the run's item, and a task to go on. */
const RESERVED_ITEMS = 3;
/** An outbox item's keys and envelope, as the commit counts them. */
const BYTES_PER_EVENT = 4096;

export class CommitStage {
  readonly now: number;
  /** The writes of the turn's steps. */
  readonly chain = new Chain();
  /** The name of a sleep or a wait that the code still awaited when its run completed. */
  leftBehind: string | undefined;
  private hasWork = false;

  /** @param stopAt no work begins after this time, unless it is the first */
  constructor(
    readonly workflow: WorkflowReaction,
    readonly consumer: Consumer,
    readonly unit: UnitOfWork,
    readonly id: string,
    readonly log: RunLog,
    private readonly stopAt: number,
  ) {
    this.now = consumer.runtime.clock.now();
  }

  get journal(): Journal {
    return this.log.journal;
  }

  get subject(): string {
    return `${this.consumer.subscriber.name}/${this.id}`;
  }

  get label(): string {
    return `${this.consumer.subscriber.name} ${JSON.stringify(this.id)}`;
  }

  get isTimeUp(): boolean {
    return this.consumer.runtime.clock.now() > this.stopAt;
  }

  /** Where the run's pages are. Asking makes it a run with pages. */
  pagesRef(): PagesRef {
    const { runtime, subscriber } = this.consumer;
    const { journal } = this;
    journal.log ??= { id: runtime.clock.newId(this.now), pages: 0 };
    journal.format = 2;
    return { ...subscriptionRef(subscriber), log: journal.log.id };
  }

  /**
   * Keeps all that `work` stages, or none of it. False if it has to wait for another commit.
   * @param work may give the number of bytes that it will add to the log
   */
  async add(work: () => Promise<number | undefined> | number | undefined): Promise<boolean> {
    const { unit, chain } = this;
    const isFirst = !this.hasWork && unit.tasks.length === 0;
    if (!isFirst && this.isTimeUp) return false;
    const lengths = [unit.events.length, unit.tasks.length, unit.writes.length] as const;
    const [restoreChain, { listsRefused }] = [chain.savepoint(), chain];
    let isKept = false;
    try {
      const logBytes = (await work()) ?? 0;
      isKept = chain.listsRefused === listsRefused && this.fits(isFirst, logBytes);
      // If the tail is what takes the room, this commit seals it.
      if (!isKept && isFirst && this.log.tailBytes <= 2 * TAIL_BYTES) throw this.tooLarge();
    } catch (error) {
      if (chain.listsRefused === listsRefused) throw error;
    } finally {
      if (!isKept) {
        [unit.events.length, unit.tasks.length, unit.writes.length] = lengths;
        restoreChain();
      }
    }
    this.hasWork ||= isKept;
    return isKept;
  }

  /** Returns the task's id. */
  leave(work: RunWork, notBefore?: number): string {
    const { runtime, subscriber } = this.consumer;
    const id = runtime.clock.newId(runtime.clock.now());
    const task = { ...work, run: this.id, start: this.journal.start?.meta.id };
    const type = taskTypeOf(subscriber.module, subscriber);
    this.unit.tasks.push({ type, id, task, subject: this.subject, notBefore });
    return id;
  }

  /** Takes back a task that this same commit was to leave. False if there is none. */
  withdraw(id: string | undefined): boolean {
    const at = id === undefined ? -1 : this.unit.tasks.findIndex((task) => task.id === id);
    if (at >= 0) this.unit.tasks.splice(at, 1);
    return at >= 0;
  }

  /** Finishes the row of another delivery, on the condition that it is still as it was seen. */
  close(eventId: string, seen: UnfinishedRow | undefined, reason: string): undefined {
    const { runtime, subscriber } = this.consumer;
    const times = finishedTimes(this.now, runtime.retentionMs);
    this.unit.writes.push({
      kind: 'delivery',
      ref: { ...subscriptionRef(subscriber), eventId },
      row: { status: 'skipped', reason, attempts: seen?.attempts ?? 0, caused: [], ...times },
      seen: { rev: seen?.rev },
    });
  }

  putPage(key: string, text: string): undefined {
    const { writes } = this.unit;
    const at = writes.findIndex((write) => write.kind === 'page' && write.page.key === key);
    writes[at < 0 ? writes.length : at] = { kind: 'page', ref: this.pagesRef(), page: { key, text } };
  }

  /** How many more items the commit has room for, beside those that are reserved. */
  get room(): number {
    const { chain, unit } = this;
    const items = chain.writes.length + unit.writes.length + unit.events.length + unit.tasks.length;
    return LIMITS.commitItems - RESERVED_ITEMS - items;
  }

  private fits(isFirst: boolean, addedBytes: number): boolean {
    const { chain, unit, log } = this;
    const tailBytes = log.tailBytes + addedBytes;
    // One step may fill the commit. The tail is then sealed by the next one, if the item can hold it until then. A tail
    // that is too long for that gets a page to spare, for what the turn records without asking.
    const pages =
      isFirst && tailBytes <= LIMITS.stateBytes
        ? 0
        : Math.ceil(tailBytes / PAGE_CHARACTERS) + Number(tailBytes > PAGE_CHARACTERS);
    // The data of a large event is not in the transaction. It counts against later tools, to bound what one turn uploads.
    const mostBytes = isFirst ? LIMITS.eventBytes : Infinity;
    let bytes =
      countBytes([...chain.writes, ...unit.writes]) + LIMITS.stateBytes + Math.max(tailBytes, LIMITS.stateBytes);
    for (const { data } of unit.events) bytes += Math.min(Buffer.byteLength(data), mostBytes) + BYTES_PER_EVENT;
    for (const task of unit.tasks) bytes += sizeOf(task) + BYTES_PER_EVENT;
    return pages <= this.room && bytes <= LIMITS.commitBytes;
  }

  private tooLarge(): Refusal {
    return new Refusal(
      'commit_too_large',
      `A step of ${this.subject} does not fit in one commit, which has room for ${LIMITS.commitItems - RESERVED_ITEMS} of its items and about 3 MB. Split it.`,
    );
  }
}

const sizes = new WeakMap<object, number>();

/** Each task is measured once, although the commit is measured after each tool. */
function sizeOf(task: object): number {
  const size = sizes.get(task) ?? bytesOf(task);
  sizes.set(task, size);
  return size;
}
