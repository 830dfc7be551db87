// All that keeps customers apart. The token's `customer` claim begins every id, and each route compares the two.
import { createHash } from 'node:crypto';
import type { Caller } from 'eventspine';

export function customerOf({ claims }: Caller): string | undefined {
  return /^[\w-]{1,64}$/.exec(claims?.customer ?? '')?.[0];
}

export const customerIn = (id: string): string => id.replace(/\..*/s, '');

/** The same customer and parts give the same id. The parts are hashed, because they may be any text. */
export function idFor(customer: string, ...parts: (string | number)[]): string {
  return `${customer}.${createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32)}`;
}

export const owns = ({ caller, id }: { caller: Caller; id: string }): boolean => customerIn(id) === customerOf(caller);

export const ownsList = ({ caller, by }: { caller: Caller; by: string }): boolean => owns({ caller, id: by });
