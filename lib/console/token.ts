// The token is the first part of every path. A cookie would also be sent to every other server on 127.0.0.1, whatever its port.
import { randomBytes, timingSafeEqual } from 'node:crypto';

export function newToken(): string {
  return randomBytes(16).toString('hex');
}

/** What follows the token in a path, or undefined if the path does not begin with the token. */
export function pathAfter(token: string, pathname: string): string | undefined {
  const [, first = ''] = pathname.split('/');
  const [given, wanted] = [Buffer.from(first), Buffer.from(token)];
  const matches = given.length === wanted.length && timingSafeEqual(given, wanted);
  return matches ? pathname.slice(first.length + 1) : undefined;
}
