// The dead letters as the page was shown them, and the redrives and discards that it has begun.
import { randomUUID } from 'node:crypto';
import { MINUTE } from '../model/duration.js';
import { EventspineError, messageOf } from '../model/errors.js';
import { type DeadGroup, groupDead, type Letter, outcomesOf, summariseGroup } from '../operator/dead-groups.js';
import { findSubscription } from '../operator/names.js';
import type { RunningApp } from '../operator/ports.js';
import { checkDiscardable, discard, redrive } from '../operator/repair.js';
import type { DeadPage, DeadSummary, LetterState, RepairProgress, RepairRequest } from './answers.js';

const PAGE = 50;
const KEPT_LISTINGS = 10;
const KEPT_REPAIRS = 10;
/** How many letters' rows one look at the repairs reads. */
const LOOKED_AT = 500;
/** A letter that is still dead this long after its redrive was sent can be acted on again, since its message may be lost. */
const LOST_AFTER_MS = 5 * MINUTE;

type Known = Pick<LetterState, 'outcome' | 'detail'>;

interface Repair extends Omit<RepairProgress, 'total' | 'outcomes' | 'sent'> {
  readonly letters: DeadGroup['letters'];
  /** Those that have been redriven and have no outcome yet. The ones that were looked at longest ago come first. */
  readonly open: Letter[];
  readonly stopper: AbortController;
  /** The ids of the letters that it has acted on. */
  readonly sent: Set<string>;
  isSending: boolean;
  error?: string | undefined;
}

const keyOf = (subscription: string, { eventId, diedAt }: Letter): string => `${subscription} ${eventId} ${diedAt}`;

export class DeadLetters {
  private readonly listings = new Map<string, readonly DeadGroup[]>();
  private readonly repairs: Repair[] = [];
  /** A redrive leaves its row dead until the subscriber takes the message, so only this tells that one is on its way. */
  private readonly known = new Map<string, Known & { readonly sentAt?: number }>();

  /** Reads every dead row, and keeps what it found. Paging and acting then go by that, and never by a later death. */
  async list(app: RunningApp, tenant?: string): Promise<DeadSummary> {
    const [listing, groups] = [randomUUID(), await groupDead(app, undefined, tenant)];
    this.listings.set(listing, groups);
    for (const old of [...this.listings.keys()].slice(0, -KEPT_LISTINGS)) this.listings.delete(old);
    return { listing, groups: groups.map(summariseGroup) };
  }

  /** It makes one request. */
  async page(app: RunningApp, listing: string, group: string, offset: number): Promise<DeadPage> {
    return this.pageOf(app, this.groupIn(listing, group), offset);
  }

  /** A repair's letters can still be followed once they have left the list of the dead. */
  async pageOfRepair(app: RunningApp, id: string, offset: number): Promise<DeadPage> {
    const repair = this.repairs.find((one) => one.id === id);
    if (!repair) throw new EventspineError('unknown_name', 'This repair is no longer kept.');
    return this.pageOf(app, repair, offset);
  }

  private async pageOf(
    app: RunningApp,
    { subscription, letters }: Pick<DeadGroup, 'subscription' | 'letters'>,
    offset: number,
  ): Promise<DeadPage> {
    const shown = letters.slice(offset, offset + PAGE);
    await this.lookAt(app, subscription, shown);
    return {
      total: letters.length,
      untouched: letters.filter((letter) => this.stateOf(subscription, letter).outcome === 'dead').length,
      offset,
      pageSize: PAGE,
      letters: shown.map((letter) => ({ ...letter, ...this.stateOf(subscription, letter) })),
    };
  }

  /** Answers at once, and goes on in the background. Letters that are already being dealt with are left out. */
  async begin(
    app: RunningApp,
    { action, listing, group, ids, first, perSecond }: RepairRequest,
  ): Promise<RepairProgress> {
    const isCount = (value: unknown): boolean => value === undefined || (Number.isInteger(value) && Number(value) > 0);
    if (
      !['redrive', 'discard'].includes(action) ||
      !isCount(first) ||
      !isCount(perSecond) ||
      !Array.isArray(ids ?? [])
    ) {
      throw new EventspineError(
        'invalid_arguments',
        'Give an action, and whole numbers above 0 for how many and how fast.',
      );
    }
    const { subscription, error: kind, letters: all } = this.groupIn(listing, group);
    const selected = new Set(ids);
    const isUntouched = (letter: Letter): boolean => this.stateOf(subscription, letter).outcome === 'dead';
    const chosen = all
      .filter((letter) => (!ids || selected.has(letter.eventId)) && isUntouched(letter))
      .slice(0, first);
    if (action === 'discard') await checkDiscardable(app, findSubscription(app, subscription), { letters: chosen });
    const letters = chosen.filter(isUntouched);
    if (letters.length === 0) throw new EventspineError('not_dead', 'None of those is still dead as it was shown.');
    for (const letter of letters) this.known.set(keyOf(subscription, letter), { outcome: 'queued', detail: undefined });

    const repair: Repair = {
      id: randomUUID(),
      action,
      subscription,
      kind,
      letters,
      open: [],
      stopper: new AbortController(),
      sent: new Set(),
      isSending: true,
    };
    this.repairs.unshift(repair);
    const isIdle = ({ isSending }: Repair, index: number): boolean => index >= KEPT_REPAIRS && !isSending;
    this.repairs.splice(0, Infinity, ...this.repairs.filter((one, index) => !isIdle(one, index)));
    void this.run(app, repair, perSecond);
    return this.progressOf(repair);
  }

  stop(id: string): void {
    this.repairs.find((repair) => repair.id === id)?.stopper.abort();
  }

  /** Newest first. It makes at most five requests, and one more for each repair. */
  async progress(app: RunningApp): Promise<RepairProgress[]> {
    const active = this.repairs.filter(({ open }) => open.length > 0);
    for (const { subscription, open, sent } of active) {
      const letters = open.splice(0, Math.ceil(LOOKED_AT / active.length));
      // One that was sent and is shown as dead again may only be behind a backlog.
      const isOpen = (letter: Letter): boolean => {
        const { outcome } = this.stateOf(subscription, letter);
        return outcome === 'dead' ? sent.has(letter.eventId) : ['queued', 'running', 'held'].includes(outcome);
      };
      await this.lookAt(app, subscription, letters).finally(() => open.push(...letters.filter(isOpen)));
    }
    return this.repairs.map((repair) => this.progressOf(repair));
  }

  private async run(app: RunningApp, repair: Repair, perSecond: number | undefined): Promise<void> {
    const { action, subscription, letters, stopper, sent } = repair;
    const onDone = (letter: Letter): void => {
      sent.add(letter.eventId);
      const outcome = action === 'discard' ? 'discarded' : 'queued';
      this.known.set(keyOf(subscription, letter), { outcome, detail: undefined, sentAt: app.clock.now() });
      if (action === 'redrive') repair.open.push(letter);
    };
    try {
      await (action === 'redrive' ? redrive : discard)(app, {
        subscription,
        ids: { letters },
        perSecond,
        onDone,
        signal: stopper.signal,
      });
    } catch (error) {
      repair.error = messageOf(error);
    }
    for (const letter of letters.filter(({ eventId }) => !sent.has(eventId))) {
      if (this.stateOf(subscription, letter).outcome === 'queued') this.known.delete(keyOf(subscription, letter));
      // It may have been passed over because someone else had dealt with it.
      repair.open.push(letter);
    }
    repair.isSending = false;
  }

  private async lookAt(app: RunningApp, subscription: string, letters: readonly Letter[]): Promise<void> {
    if (letters.length === 0) return;
    for (const [index, found] of (await outcomesOf(app, subscription, letters)).entries()) {
      const key = keyOf(subscription, letters[index] as Letter);
      if (found.outcome !== 'dead') this.known.set(key, { outcome: found.outcome, detail: found.detail });
      else if (app.clock.now() - (this.known.get(key)?.sentAt ?? Infinity) > LOST_AFTER_MS) this.known.delete(key);
    }
  }

  private stateOf(subscription: string, letter: Letter): Known {
    const { outcome = 'dead', detail } = this.known.get(keyOf(subscription, letter)) ?? {};
    return { outcome, detail };
  }

  private progressOf({ id, action, subscription, kind, letters, sent, isSending, error }: Repair): RepairProgress {
    const outcomes: RepairProgress['outcomes'] = {};
    for (const letter of letters) {
      const { outcome } = this.stateOf(subscription, letter);
      // What a later repair has done with a letter that this one did not reach is not this one's outcome.
      if (isSending || sent.has(letter.eventId) || outcome === 'dead') outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    }
    return { id, action, subscription, kind, total: letters.length, sent: sent.size, isSending, error, outcomes };
  }

  private groupIn(listing: string, group: string): DeadGroup {
    const found = this.listings.get(listing)?.find((one) => one.group === group);
    if (found) return found;
    throw new EventspineError('unknown_name', 'This list of dead letters is no longer kept. Load it again.');
  }
}
