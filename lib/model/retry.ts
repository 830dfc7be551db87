import { checkChoice, checkOptions } from './checks.js';
import { type Duration, SECOND, toMillis } from './duration.js';
import { definitionError } from './errors.js';
import { LIMITS } from './limits.js';

const GROWTH = {
  exponential: (attempt: number): number => 2 ** (attempt - 1),
  linear: (attempt: number): number => attempt,
  fixed: (): number => 1,
};
const JITTER = 0.2;

export interface RetryOptions {
  /** How often a failing delivery runs, the first time included. At most 100. @default 5 */
  readonly maxAttempts?: number;
  /** @default 'exponential' */
  readonly backoff?: keyof typeof GROWTH;
  /** The first wait. No wait is longer than 15 minutes. @default '5s' */
  readonly delay?: Duration;
  /** @default 'dead_letter' */
  readonly onFailure?: 'dead_letter' | 'discard';
}

export interface RetryPolicy extends Required<Omit<RetryOptions, 'delay'>> {
  readonly delayMs: number;
}

export function retryPolicy(owner: string, options: RetryOptions = {}): RetryPolicy {
  const subject = `${owner}, retry`;
  checkOptions(subject, options, ['maxAttempts', 'backoff', 'delay', 'onFailure']);
  const { maxAttempts = 5, backoff = 'exponential', delay = '5s', onFailure = 'dead_letter' } = options;
  if (!Number.isInteger(maxAttempts) || maxAttempts < 1 || maxAttempts > LIMITS.maxAttempts) {
    throw definitionError(
      subject,
      `"maxAttempts" is ${JSON.stringify(maxAttempts)}. Give a whole number from 1 to ${LIMITS.maxAttempts}.`,
    );
  }
  checkChoice(subject, 'backoff', backoff, Object.keys(GROWTH));
  checkChoice(subject, 'onFailure', onFailure, ['dead_letter', 'discard']);
  return { maxAttempts, backoff, delayMs: toMillis(delay, subject), onFailure };
}

/**
 * The wait after a failed attempt, in the whole seconds that SQS takes.
 * @param random from 0 to 1; adds up to a fifth, so that deliveries which failed together come back apart
 */
export function backoffSeconds(policy: RetryPolicy, attempt: number, random: number): number {
  const base = Math.ceil((policy.delayMs * GROWTH[policy.backoff](attempt)) / SECOND);
  return Math.min(LIMITS.backoffSeconds, Math.round(base * (1 + JITTER * random)));
}

/** Throttling and viewing messages in the console use up receives without running anything, so the queue has slack. */
export function maxReceiveCount(policy: RetryPolicy): number {
  return policy.maxAttempts + 5;
}
