// Fills a unit of work with what one turn does, and says when it is full.
import { LIMITS } from '../../model/limits.js';
import { checkOwn } from '../../model/module.js';
import type { WorkflowReaction } from '../../model/reaction.js';
import { taskTypeOf } from '../../model/source.js';
import { isFrameworkError, isRejection } from '../../model/verdicts.js';
import { runOperation } from '../commands/run-operation.js';
import { countBytes } from '../commit/limits.js';
import { type Consumer, callerOf } from '../delivery/delivery.js';
import { shortened } from '../delivery/protocol.js';
import { collectEvents } from '../events/emitting.js';
import type { RunWork } from '../events/tasks.js';
import type { Journal } from '../state/journal.js';
import type { UnitOfWork } from '../state/unit-of-work.js';
import { AlreadyDeleted, Refusal } from '../support/refusal.js';
import { bytesOf, type ToolOutcome } from './entries.js';
import type { RequestOf } from './requests.js';
import type { Stage } from './turn.js';

/** The delivery's row, the journal, and a task to go on. */
const RESERVED_ITEMS = 3;
/** An outbox item's keys and envelope, as the commit counts them. */
const BYTES_PER_EVENT = 4096;

export class CommitStage implements Stage {
  readonly now: number;
  readonly awaits: readonly string[];
  readonly leftBehind: string[] = [];
  private hasTools = false;

  /** @param stopAt no tool begins after this time, unless it is the first */
  constructor(
    private readonly workflow: WorkflowReaction,
    readonly consumer: Consumer,
    private readonly unit: UnitOfWork,
    readonly id: string,
    readonly journal: Journal,
    private readonly stopAt: number,
  ) {
    this.now = consumer.runtime.clock.now();
    this.awaits = workflow.awaits.map(({ event }) => event.name);
    unit.checksReads = true;
  }

  get subject(): string {
    return `${this.consumer.subscriber.name}/${this.id}`;
  }

  async add(work: () => Promise<void>): Promise<boolean> {
    const isFirst = !this.hasTools && this.unit.tasks.length === 0;
    if (!isFirst && this.consumer.runtime.clock.now() > this.stopAt) return false;
    const restore = this.unit.savepoint();
    try {
      await work();
      this.checkFits(isFirst);
    } catch (error) {
      restore('forgotten');
      if (isFirst || !isFrameworkError(error, 'commit_too_large')) throw error;
      return false;
    }
    this.hasTools = true;
    return true;
  }

  async step({ operation, input }: RequestOf<'step'>, isUndo: boolean): Promise<ToolOutcome> {
    const { unit } = this;
    const { runtime, subscriber } = this.consumer;
    const { module } = subscriber;
    const restore = unit.savepoint();
    try {
      const scope = { runtime, module, caller: callerOf(subscriber), unit };
      const answer = JSON.parse(await runOperation(scope, checkOwn(module, operation, 'command', 'useCase'), input));
      await unit.settleUniqueValues();
      return { value: operation.kind === 'useCase' ? answer.result : answer };
    } catch (error) {
      // The refusal is recorded for good, so the commit checks the reads that it rests on.
      restore('checked');
      const hasNothingToDo = isFrameworkError(error, 'guard_failed', 'already_exists');
      if (isUndo && (hasNothingToDo || error instanceof AlreadyDeleted)) return {};
      if (isUndo || !(hasNothingToDo || isRejection(error))) throw error;
      const { code, message } = error as Refusal;
      return { refusal: { code, message: shortened(message) } };
    }
  }

  async emit({ contract, data }: RequestOf<'emit'>): Promise<void> {
    const emitter = { name: this.consumer.subscriber.name, emits: this.workflow.effects.emits ?? [] };
    const { events } = await collectEvents(emitter, (emit) => emit(contract, data));
    for (const event of events) this.unit.events.push({ ...event, subject: this.subject });
  }

  /** Returns the task's id. */
  leave(work: RunWork, notBefore?: number): string {
    const { runtime, subscriber } = this.consumer;
    const id = runtime.clock.newId(runtime.clock.now());
    const task = { ...work, run: this.id, start: this.journal.start?.meta.id };
    this.unit.tasks.push({
      type: taskTypeOf(subscriber.module, subscriber),
      id,
      task,
      subject: this.subject,
      notBefore,
    });
    return id;
  }

  private checkFits(isFirst: boolean): void {
    const { writes, tasks } = this.unit.finish(() => '');
    // The data of a large event is not in the transaction. It counts against later tools, to bound what one turn uploads.
    const mostBytes = isFirst ? LIMITS.eventBytes : Infinity;
    const events = this.unit.events.map(({ data }) => Math.min(Buffer.byteLength(data), mostBytes));
    const payloads = [...events, ...tasks.map(bytesOf)];
    const items = writes.length + payloads.length + RESERVED_ITEMS;
    const bytes = payloads.reduce(
      (sum, size) => sum + size + BYTES_PER_EVENT,
      countBytes(writes) + 2 * LIMITS.stateBytes,
    );
    if (items <= LIMITS.commitItems && bytes <= LIMITS.commitBytes) return;
    throw new Refusal(
      'commit_too_large',
      `A step of ${this.subject} does not fit in one commit, which has room for ${LIMITS.commitItems - RESERVED_ITEMS} of its items and about 3 MB. Split it.`,
    );
  }
}
