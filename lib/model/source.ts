// Where a subscriber's deliveries come from. Each source has one type, and one cursor in the sweep.

/** A tick of a schedule. It is never in the outbox or on the bus: the sweep writes its delivery row directly. */
export const TICK_EVENT = 'eventspine.schedule.Tick';

/** An event of an AWS service or a partner. It comes from a rule on another bus, and is never in the outbox. */
export const INBOUND_EVENT = 'eventspine.inbound.Event';

const TASK_PREFIX = 'eventspine.task.';

/** A task is a private event to one subscriber. No module may be named `eventspine`, so no user's prefix matches it. */
export function taskTypeOf(module: { readonly storedAs: string }, subscription: { readonly storedAs: string }): string {
  return `${TASK_PREFIX}${module.storedAs}.${subscription.storedAs}`;
}

export function isTaskType(type: string): boolean {
  return type.startsWith(TASK_PREFIX);
}

export interface Timetable {
  readonly cron: string;
  readonly timezone: string;
}

export type Source =
  /** Events of one type, each delayed by the subscription's `after`. */
  | {
      readonly kind: 'events';
      readonly type: string;
      readonly afterMs: number;
      readonly fromBeginning?: true;
      readonly ordered?: true;
      /** Those of the subscription's prefixes that match the type, each with its final dot. */
      readonly prefixes?: readonly string[];
    }
  | { readonly kind: 'ticks'; readonly type: string; readonly timetable: Timetable }
  | { readonly kind: 'tasks' | 'inbound'; readonly type: string };

export const INBOUND_SOURCE: Source = { kind: 'inbound', type: INBOUND_EVENT };

interface EventOptions extends Pick<SourceSummary, 'afterMs' | 'fromBeginning'> {
  readonly ordered?: boolean | undefined;
}

export function eventSources(
  types: Iterable<string>,
  { afterMs = 0, fromBeginning, ordered }: EventOptions = {},
  allPrefixes: readonly string[] = [],
): Source[] {
  const options = { afterMs, ...(fromBeginning && { fromBeginning }), ...(ordered && { ordered }) };
  return [...types].sort().map((type) => {
    const prefixes = allPrefixes.filter((prefix) => type.startsWith(prefix));
    return { kind: 'events', type, ...options, ...(prefixes.length > 0 && { prefixes }) };
  });
}

export function tickSource(timetable: Timetable): Source {
  return { kind: 'ticks', type: TICK_EVENT, timetable };
}

/** The sources in the form in which templates, contracts and the console show them. */
export interface SourceSummary {
  readonly events: readonly string[];
  readonly afterMs?: number | undefined;
  /** Whether its cursors start at the oldest event that is kept. */
  readonly fromBeginning?: boolean | undefined;
  readonly timetable?: Timetable | undefined;
  /** The type of its tasks, if it can get any. */
  readonly tasks?: string | undefined;
  /** Whether it takes events from another bus. */
  readonly inbound?: boolean | undefined;
}

export function summaryOf(sources: readonly Source[]): SourceSummary {
  const events = sources.filter((source) => source.kind === 'events');
  return {
    events: events.map(({ type }) => type),
    afterMs: events[0]?.afterMs || undefined,
    fromBeginning: events[0]?.fromBeginning,
    timetable: sources.find((source) => source.kind === 'ticks')?.timetable,
    tasks: sources.find((source) => source.kind === 'tasks')?.type,
    inbound: sources.some(({ kind }) => kind === 'inbound') || undefined,
  };
}

export function sourcesOf({ events, timetable, tasks, inbound, ...options }: SourceSummary): Source[] {
  const sources = eventSources(events, options);
  if (timetable) sources.push(tickSource(timetable));
  if (tasks) sources.push({ kind: 'tasks', type: tasks });
  if (inbound) sources.push(INBOUND_SOURCE);
  return sources;
}
