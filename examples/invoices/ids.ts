import { createHash } from 'node:crypto';

/** The same parts give the same id. They are hashed, because they may be any text. */
export function idFor(...parts: (string | number)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}
