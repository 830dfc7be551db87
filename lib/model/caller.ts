/** Who asked for a command. */
export interface Caller {
  /** `system` is a subscription, a schedule, or your own code through a client. */
  readonly kind: 'iam' | 'jwt' | 'public' | 'system';
  /** The ARN of the user or role, without a session name; a token's `sub`; `anonymous`; or the system's name. */
  readonly id: string;
  /** A token's `iss`. */
  readonly issuer?: string;
  /** A token's claims. API Gateway gives each as text, and a list as `[a b]`. */
  readonly claims?: Readonly<Record<string, string | undefined>>;
}

export const ANONYMOUS: Caller = { kind: 'public', id: 'anonymous' };

/** Equal only for the same caller. It is stored, as part of an idempotency key. */
export function identityOf({ kind, id, issuer = '' }: Caller): string {
  return JSON.stringify([kind, issuer, id]);
}
