import { checkKind, checkName, checkOptions } from './checks.js';
import { checkTimetable } from './cron.js';
import type { Mapper } from './mapping.js';
import type { InputTo, Operation } from './operation.js';
import { type RetryOptions, retryPolicy } from './retry.js';
import type { Subscription } from './subscription.js';

/** A subscription whose events are the ticks of a timetable. */
export interface Schedule extends Omit<Subscription, 'kind'> {
  readonly kind: 'schedule';
}

/** Declares a command or use case that runs on a timetable, once for each tick. */
export function schedule<O extends Operation>(
  name: string,
  options: {
    /** Minute, hour, day, month and weekday, such as `'0 3 * * *'`. */
    readonly cron: string;
    /** An IANA name. @default 'UTC' */
    readonly timezone?: string;
    readonly command: O;
    /** The input, or a function of the tick's time, which is the same for a late run or a retry. */
    readonly input: NoInfer<InputTo<O> | ((context: { time: Date }) => InputTo<O>)>;
    readonly retry?: RetryOptions;
    readonly doc?: string;
    /** Stands for the name in stored keys and construct ids. Set it to the old name when you rename. */
    readonly storedAs?: string;
  },
): Schedule {
  const subject = `schedule "${checkName('schedule', name)}"`;
  checkOptions(subject, options, ['cron', 'timezone', 'command', 'input', 'retry', 'doc', 'storedAs']);
  checkKind(subject, 'command', options.command, 'command', 'useCase');
  const { cron, timezone = 'UTC' } = options;
  const input: unknown = options.input ?? {};
  const mapInput: Mapper = ({ meta }) =>
    typeof input === 'function' ? input({ time: new Date(meta.time) }) : structuredClone(input);
  return {
    kind: 'schedule',
    name,
    storedAs: checkName(subject, options.storedAs ?? name),
    on: [],
    timetable: checkTimetable(subject, { cron, timezone }),
    afterMs: 0,
    reaction: { kind: 'dispatch', operation: options.command, mapInput },
    retry: retryPolicy(subject, options.retry),
    doc: options.doc,
    systems: undefined,
  };
}
