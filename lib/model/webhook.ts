import { checkFunction, checkList, checkName, checkOptions } from './checks.js';
import { definitionError } from './errors.js';
import type { Emit, EventContract } from './event.js';
import type { Awaitable } from './inference.js';
import { checkSecretName } from './secret.js';

type Headers = Readonly<Record<string, string | undefined>>;

/**
 * Says whether a request was signed with this secret. Header names are in lower case. `{ id }` also gives what a repeat
 * is told by; with `true`, that is a hash of the body.
 */
export type Verifier = (context: {
  readonly body: Uint8Array;
  readonly headers: Headers;
  readonly secret: string;
  readonly now: Date;
}) => Awaitable<boolean | { readonly id: string }>;

interface WebhookContext<Emitted extends EventContract> {
  /** The parsed JSON or form fields; undefined for any other format. */
  readonly body: unknown;
  readonly text: string;
  readonly headers: Headers;
  readonly emit: Emit<Emitted>;
}

export interface Webhook {
  readonly kind: 'webhook';
  readonly name: string;
  readonly verify: Verifier;
  readonly secret: string;
  readonly emits: readonly EventContract[];
  readonly toEvents: (context: WebhookContext<EventContract>) => unknown;
}

/** Declares `POST /webhooks/<name>`, where an outside sender's signed request becomes events. */
export function webhook<Emitted extends EventContract>(
  name: string,
  options: {
    readonly verify: Verifier;
    /** Its name or full ARN in Secrets Manager. */
    readonly secret: string;
    readonly emits: readonly Emitted[];
    /** Emit nothing for a delivery that is of no interest. */
    readonly toEvents: (context: WebhookContext<Emitted>) => unknown;
  },
): Webhook {
  const subject = `webhook "${checkName('webhook', name)}"`;
  checkOptions(subject, options, ['verify', 'secret', 'emits', 'toEvents']);
  checkFunction(subject, 'verify', options.verify);
  checkFunction(subject, 'toEvents', options.toEvents);
  const emits = checkList(subject, 'emits', options.emits, 'event');
  if (emits.length === 0) throw definitionError(subject, '"emits" must list the events that "toEvents" may emit.');
  const secret = checkSecretName(subject, options.secret);
  return { kind: 'webhook', name, verify: options.verify, secret, emits, toEvents: options.toEvents };
}
