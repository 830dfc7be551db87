import { SECOND } from '../model/duration.js';
import type { EventMeta } from '../model/event.js';
import { LIMITS } from '../model/limits.js';
import { type Cause, logFieldsOf, writeEnvelope } from './envelope.js';
import { runListeners } from './listeners.js';
import type { CommitReply, Runtime } from './ports.js';
import type { AggregateRef, Claim, EventRef, OutboxEvent, Transaction } from './records.js';
import { checkSize, Refusal } from './refusal.js';
import { type Loader, type StagedEvent, UnitOfWork } from './unit-of-work.js';
import { pauseBeforeRetry } from './waiting.js';

/** The sweep counts on an event landing soon after the time in its id. */
const SEND_WINDOW_MS = 30 * SECOND;
/** Covers an item's keys and attribute names. */
const ITEM_OVERHEAD_BYTES = 2048;

export interface Work<Result> {
  /** For logs and errors. */
  readonly name: string;
  readonly cause: Cause;
  /** No try begins after this time. */
  readonly deadline: number;
  /** Stages changes. It runs again after each conflict. */
  readonly decide: (unit: UnitOfWork) => Promise<Result>;
  readonly claim?: ((result: Result, events: readonly EventRef[], now: number) => Claim) | undefined;
  /** Stands in for the store on the first try. A wrong answer costs a conflict and no more. */
  readonly firstLoad?: Loader | undefined;
}

export type Outcome<Result> =
  | { readonly kind: 'committed'; readonly result: Result; readonly events: readonly EventRef[] }
  | { readonly kind: 'duplicate' };

/**
 * Decides and commits in one transaction, starting over for as long as the store definitely refuses.
 * Listeners then get as long again as the commit had. */
export async function commitWork<Result>(runtime: Runtime, work: Work<Result>): Promise<Outcome<Result>> {
  const { store, clock } = runtime;
  const allowedMs = work.deadline - clock.now();
  const load = (ref: AggregateRef): ReturnType<Loader> => store.getAggregate(ref);
  for (let tries = 0; ; tries++) {
    const unit = new UnitOfWork((tries === 0 && work.firstLoad) || load);
    const result = await work.decide(unit);

    const now = clock.now();
    const stamped = unit.events.map((event) => stamp(runtime, event, work.cause, now));
    const events = stamped.map(({ meta }) => ({ id: meta.id, type: meta.type }));
    const transaction: Transaction = {
      token: clock.newId(now),
      aggregates: unit.writes(),
      checks: unit.checks(),
      events: stamped.map(({ item }) => item),
      claim: work.claim?.(result, events, now),
    };
    if (countItems(transaction) === 0) return { kind: 'committed', result, events };
    checkLimits(work.name, transaction);

    if (tries === 0 && clock.now() >= work.deadline) {
      throw new Refusal('busy', `${work.name} changed nothing: its time was up before it was ready to commit.`);
    }
    const reply = await send(runtime, transaction, Math.min(work.deadline, now + SEND_WINDOW_MS));
    if (reply.kind === 'committed') {
      for (const { meta } of stamped) runtime.telemetry.log('info', `committed by ${work.name}`, logFieldsOf(meta));
      const failure = await runListeners(runtime, transaction.events, allowedMs);
      if (failure) throw failure;
      return { kind: 'committed', result, events };
    }
    if (reply.kind === 'duplicate') return reply;
    if (reply.kind === 'unknown') {
      throw new Refusal('outcome_unknown', `${work.name} may have committed: the database did not answer.`, reply);
    }
    if (!(await pauseBeforeRetry(clock, tries, work.deadline))) {
      throw new Refusal('busy', `${work.name} did not commit in time, because of conflicts or throttling.`);
    }
  }
}

/** Once an outcome is unknown, only this same transaction may be sent, until the store says what became of it. */
async function send({ store, clock }: Runtime, transaction: Transaction, until: number): Promise<CommitReply> {
  if (clock.now() >= until) return { kind: 'busy' };
  const first = await store.commit(transaction);
  if (first.kind !== 'unknown') return first;
  for (let tries = 0; (await pauseBeforeRetry(clock, tries, until)) && clock.now() < until; tries++) {
    const reply = await store.commit(transaction).catch(() => first);
    // A failed condition settles it: had the first send landed, its token would have answered "committed".
    if (reply.kind !== 'unknown' && reply.kind !== 'busy') return reply;
  }
  return first;
}

function stamp(
  runtime: Runtime,
  event: StagedEvent,
  cause: Cause,
  now: number,
): { meta: EventMeta; item: OutboxEvent } {
  const id = runtime.clock.newId(now);
  const type = event.contract.name;
  const { subject, aggregateVersion } = event;
  const meta = { id, type, time: new Date(now).toISOString(), subject, aggregateVersion, ...cause };
  const envelope = writeEnvelope(meta, event.data);
  checkSize('event_too_large', `The event ${type}`, Buffer.byteLength(envelope), LIMITS.eventBytes);
  return { meta, item: { id, type, envelope, expiresAt: now + runtime.retentionMs } };
}

function countItems({ aggregates, checks = [], events, claim }: Transaction): number {
  return aggregates.length + checks.length + events.length + (claim ? 1 : 0);
}

function checkLimits(name: string, transaction: Transaction): void {
  const items = countItems(transaction);
  if (items > LIMITS.commitItems) {
    throw new Refusal(
      'commit_too_large',
      `${name} needs ${items} items in one commit, and the limit is ${LIMITS.commitItems}. Each aggregate and event is one.`,
    );
  }
  const { aggregates, events, claim } = transaction;
  const answer = claim?.kind === 'request' ? claim.record.answer : '';
  checkSize('commit_too_large', `The answer of ${name}`, Buffer.byteLength(answer), LIMITS.stateBytes);
  const texts = [answer, ...aggregates.map(({ next }) => next.state ?? ''), ...events.map(({ envelope }) => envelope)];
  const bytes = texts.reduce((sum, text) => sum + Buffer.byteLength(text), items * ITEM_OVERHEAD_BYTES);
  checkSize('commit_too_large', `The commit of ${name}`, bytes, LIMITS.commitBytes);
}
