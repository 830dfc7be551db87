import { definitionError } from './errors.js';

export interface Rejection extends Error {
  readonly verdict: 'reject';
  readonly code: string;
}

export interface RetryLater extends Error {
  readonly verdict: 'retry_later';
}

/**
 * A refusal that retrying cannot cure: 422 over HTTP, a dead letter at once for a subscription.
 * Return it from a guard, or throw it from a handler. The caller sees both arguments.
 */
export function reject(code: string, message: string): Rejection {
  if (typeof code !== 'string' || code === '' || typeof message !== 'string') {
    throw definitionError('reject', "give a code and a message, such as reject('out_of_stock', 'None is left').");
  }
  return Object.assign(new Error(message), { name: 'Rejection', verdict: 'reject' as const, code });
}

/** Says that an event came early. A subscription spends an attempt and backs off; HTTP answers 409. */
export function retryLater(reason: string): RetryLater {
  return Object.assign(new Error(reason), { name: 'RetryLater', verdict: 'retry_later' as const });
}

export function isVerdict(value: unknown): value is Rejection | RetryLater {
  return value instanceof Error && 'verdict' in value && ['reject', 'retry_later'].includes(value.verdict as string);
}
