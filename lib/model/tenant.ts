// A tenant is one customer of an app. Each piece of work has one, or none.
import type { Caller } from './caller.js';
import type { Awaitable } from './inference.js';
import { LIMITS } from './limits.js';

/** Gives a request's tenant. With undefined, null or empty text it has none. Headers are named in lower case. */
export type TenantOf = (request: {
  readonly caller: Caller;
  readonly headers: Readonly<Record<string, string | undefined>>;
}) => Awaitable<string | null | undefined>;

export interface TenantOption {
  readonly tenant?: string | undefined;
}

export const TENANT_RULE = `text of 1 to ${LIMITS.tenantBytes} bytes, with no control character and no space at either end`;

/** Nothing is trimmed or folded, since two names that differ may well be two customers. */
export function isTenantName(name: unknown): name is string {
  return (
    typeof name === 'string' &&
    name !== '' &&
    Buffer.byteLength(name) <= LIMITS.tenantBytes &&
    name.isWellFormed() &&
    !/\p{Cc}|^\s|\s$/u.test(name)
  );
}
