/** An error of the framework's own. `code` is stable; the message names the thing at fault and the fix. */
export class EventspineError extends Error {
  override readonly name: string = 'EventspineError';
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function definitionError(subject: string, problem: string): EventspineError {
  return new EventspineError('invalid_definition', `${subject}: ${problem}`);
}

/** Anything can be thrown, even a value that cannot be turned into a string. */
export function messageOf(thrown: unknown): string {
  if (thrown instanceof Error) return String(thrown.message || thrown.name);
  try {
    return typeof thrown === 'object' ? JSON.stringify(thrown) : String(thrown);
  } catch {
    return 'a value that is not an Error was thrown';
  }
}
