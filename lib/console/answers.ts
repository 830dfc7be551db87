// What the server tells the page.
import type { JsonSchema } from '../model/json-schema.js';
import type { DeadDelivery } from '../operator/dead-deliveries.js';
import type { GroupSummary, LetterOutcome } from '../operator/dead-groups.js';
import type { RunningApp } from '../operator/ports.js';
import type { Status } from '../operator/status.js';
import type { EventRef } from '../runtime/support/records.js';

export interface About {
  readonly app: string;
  /** The stack's name, or null under `eventspine dev`. */
  readonly stack: string | null;
  /** Whether the server refuses every action. */
  readonly readOnly: boolean;
  readonly hasTenants: boolean;
  /** The names of the app's events. */
  readonly events: readonly string[];
}

export interface Overview extends Status {
  readonly modules: RunningApp['modules'];
  readonly wiring: readonly {
    readonly name: string;
    readonly module: string;
    readonly events: readonly string[];
    readonly doc?: string | undefined;
    readonly cron?: string | undefined;
    readonly afterMs?: number | undefined;
    /** For a timer, the name of its aggregate. */
    readonly timerOf?: string | undefined;
    readonly hasFallback: boolean;
  }[];
}

export interface CommandForm {
  readonly module: string;
  readonly name: string;
  /** Null if it has no route. */
  readonly auth: 'iam' | 'jwt' | 'public' | null;
  /** Missing if its schema library gives none. */
  readonly schema?: JsonSchema | undefined;
  readonly example: unknown;
}

export interface Sent {
  readonly status: number;
  readonly body: unknown;
  /** Null if they could not be read. */
  readonly events: readonly EventRef[] | null;
}

export interface DeadSummary {
  /** Names the letters as they were at this moment. Pages and actions refer to it. */
  readonly listing: string;
  readonly groups: readonly GroupSummary[];
}

export interface LetterState extends DeadDelivery {
  /** `queued` is waiting its turn in a repair, or is on its way to the subscriber. Only a `dead` one can be acted on. */
  readonly outcome: LetterOutcome['outcome'] | 'queued';
  readonly detail: string | undefined;
}

export interface DeadPage {
  readonly total: number;
  /** How many of the total are still dead as they were shown, as far as the console knows. */
  readonly untouched: number;
  readonly offset: number;
  readonly pageSize: number;
  readonly letters: readonly LetterState[];
}

/** It is for the whole group, unless `ids` or `first` narrows it. */
export interface RepairRequest {
  readonly action: 'redrive' | 'discard';
  readonly listing: string;
  readonly group: string;
  readonly ids?: readonly string[];
  readonly first?: number;
  readonly perSecond?: number;
}

export interface RepairProgress {
  readonly id: string;
  readonly action: RepairRequest['action'];
  readonly subscription: string;
  /** The group's error. */
  readonly kind: string;
  readonly total: number;
  readonly sent: number;
  readonly isSending: boolean;
  /** Why it stopped early. */
  readonly error?: string | undefined;
  readonly outcomes: Partial<Record<LetterState['outcome'], number>>;
}
