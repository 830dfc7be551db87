// What is to become of a queue message once its delivery has been looked at.

export type Settlement =
  | { readonly kind: 'acknowledge' }
  /** Acknowledge it too. Its row is finished, so an event that is parked behind it must first be woken. */
  | { readonly kind: 'finished' }
  /** It is for the queue of the workflow's calls. */
  | { readonly kind: 'forward' }
  /** Report the message as failed, and have it back after that long. This uses one of its receives. */
  | { readonly kind: 'retry'; readonly seconds: number }
  /**
   * No attempt was spent, so a new message takes its place after that many seconds. If this one came back, SQS would in
   * the end dead-letter a healthy event.
   */
  | { readonly kind: 'requeue'; readonly suspect: boolean; readonly after: number | 'storage failure' };

export const ACKNOWLEDGE: Settlement = { kind: 'acknowledge' };
