// What the constructs tell the functions through their environment.
import { EventspineError } from '../model/errors.js';

export const METRICS_NAMESPACE = 'eventspine';

export type Setting =
  | 'EVENTSPINE_TABLE'
  | 'EVENTSPINE_BUS'
  | 'EVENTSPINE_RETENTION_MS'
  | 'EVENTSPINE_MODULE'
  | 'EVENTSPINE_SUBSCRIPTION'
  | 'EVENTSPINE_QUEUE_URL'
  | 'EVENTSPINE_VISIBILITY_MS'
  | 'EVENTSPINE_GRACE_MS'
  | 'EVENTSPINE_QUEUE_BASE'
  | `QUEUE_${number}`;

export type Settings = Partial<Record<Setting, string>>;

/** Holds the name of the queue of a sweeper's nth subscription. Short, because an environment holds only 4 KB. */
export function queueSetting(index: number): Setting {
  return `QUEUE_${index}`;
}

export function setting(name: Setting): string {
  const value = process.env[name];
  if (value) return value;
  throw new EventspineError(
    'missing_setting',
    `${name} is not set. eventspine's constructs set it, and grantDispatch does for a function of your own.`,
  );
}
