import { ticker } from '../../model/cron.js';
import { refKey } from '../../runtime/aggregates.js';
import { readEnvelope } from '../../runtime/envelope.js';
import { TICK_EVENT } from '../../runtime/own-events.js';
import {
  type DeliveryRef,
  type DeliveryRow,
  type EventRef,
  isFinished,
  subjectOf,
  type Transaction,
} from '../../runtime/records.js';
import { tickId } from '../../runtime/sweep/ticks.js';
import { requestKey, type Witness } from '../memory/store.js';
import type { Deployed } from '../memory/world.js';
import type { Run } from './run.js';

/** Judges every write by a history of its own, which no condition and no expiry touches. */
export class Referee implements Witness {
  readonly finished = new Set<string>();
  /** The correlation ids of calls that were definitely refused. */
  readonly refused = new Set<string>();
  private readonly applied = new Set<string>();
  private readonly keysHeldUntil = new Map<string, number>();
  private readonly versions = new Map<string, number>();

  constructor(private readonly run: Run) {
    run.world.store.witnesses.push(this);
  }

  transaction({ claim, aggregates, checks = [], events }: Transaction): void {
    const { run } = this;
    if (claim?.kind === 'delivery') {
      const { subscription, eventId } = claim.ref;
      if (this.applied.has(keyOf(claim.ref)))
        run.violate('twice', `${subscription} committed twice for ${eventId}.`, eventId);
      this.applied.add(keyOf(claim.ref));
    }
    if (claim?.kind === 'request') {
      const key = requestKey(claim.ref);
      if ((this.keysHeldUntil.get(key) ?? 0) >= claim.now)
        run.violate('twice', `${claim.ref.operation} committed twice under one key.`);
      this.keysHeldUntil.set(key, claim.record.expiresAt);
    }
    for (const { ref, expected } of [...aggregates, ...checks]) {
      const key = refKey(ref);
      const current = this.versions.get(key);
      if (current === expected) continue;
      run.violate(
        'lost',
        `${key} was at version ${current}, and a commit took it to be at ${expected ?? 'none'}.`,
        key,
      );
    }
    for (const { ref, next } of aggregates) {
      this.versions.set(refKey(ref), next.version);
      run.note('table', `${refKey(ref)} is at version ${next.version}`, refKey(ref));
    }
    for (const { id, type } of events) run.note('table', `the outbox has ${type} ${id}`, id);
  }

  row(ref: DeliveryRef, _: DeliveryRow | undefined, after: DeliveryRow): void {
    const { subscription, eventId } = ref;
    this.run.note('table', `the row of ${subscription} is ${after.status}`, eventId);
    if (this.finished.has(keyOf(ref))) {
      this.run.violate('reopened', `The finished row of ${subscription} for ${eventId} was written again.`, eventId);
    }
    if (isFinished(after)) this.finished.add(keyOf(ref));
  }

  /** Once all is quiet. */
  conclude(): void {
    const { run } = this;
    if (run.violation) return;
    for (const event of run.world.log) {
      const { id: eventId, type } = event;
      if (this.refused.has(readEnvelope(event.envelope).meta.correlationId)) {
        run.violate('phantom', `${type} ${eventId} comes from a call that was refused.`, eventId);
      }
      for (const deployed of run.world.targetsOf(event)) this.expectEnded(deployed, event);
    }
    for (const deployed of run.world.deployed) {
      if (!deployed.timetable) continue;
      const next = ticker(deployed.timetable);
      for (let time = next(deployed.queue.createdAt); time <= run.ticksUntil; time = next(time)) {
        this.expectEnded(deployed, { id: tickId(deployed.ref, time), type: TICK_EVENT });
      }
    }
  }

  private expectEnded({ name, ref }: Deployed, { id: eventId, type }: EventRef): void {
    const delivery = { ...ref, eventId };
    if (this.finished.has(keyOf(delivery)) || this.run.world.store.rowAt(delivery)?.status === 'dead') return;
    this.run.violate('lost', `${name} has neither handled nor given up on ${type} ${eventId}.`, eventId);
  }
}

function keyOf(ref: DeliveryRef): string {
  return `${subjectOf(ref)}/${ref.eventId}`;
}
