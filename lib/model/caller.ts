/** Who asked for a command. */
export interface Caller {
  /** `system` is the framework itself, acting for a subscription. */
  readonly kind: 'iam' | 'system';
  /** The ARN of the user or role, without a session name; or the subscription's name. */
  readonly id: string;
}
