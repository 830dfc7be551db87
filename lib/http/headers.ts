import { LIMITS } from '../model/limits.js';
import type { HttpRequest } from './messages.js';
import { Problem } from './problems.js';

export function idempotencyKeyOf({ headers }: HttpRequest): string | undefined {
  // The IETF draft puts the key in quotes, and most clients send it bare.
  const key = headers['idempotency-key']?.trim().replace(/^"(.*)"$/, '$1');
  if (key === undefined || (key !== '' && key.length <= LIMITS.idempotencyKeyLength)) return key;
  throw new Problem(
    400,
    'invalid_idempotency_key',
    `Idempotency-Key must be 1 to ${LIMITS.idempotencyKeyLength} characters. A UUID is a good one.`,
  );
}

/** The caller's own, if it is safe to put in headers and logs. */
export function correlationIdOf({ headers }: HttpRequest): string | undefined {
  const given = headers['correlation-id']?.trim();
  return given !== undefined && /^[\w.:=-]{1,128}$/.test(given) ? given : undefined;
}
