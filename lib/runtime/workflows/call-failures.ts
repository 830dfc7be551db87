// A journal keeps the text of the error that failed a call, for operators. The run's code and its callers do not get it.
import type { DeliveryError } from '../../model/retry.js';
import type { ToolEntry } from '../state/journal.js';

/** The refusal as the journal keeps it. */
export function callFailure(name: string, thrown: string): DeliveryError {
  return { code: 'call_failed', message: prefixOf(name) + thrown };
}

/** The message of a tool's refusal, as the run's code gets it. */
export function refusalMessage(tool: Pick<ToolEntry, 'name' | 'refusal'>): string {
  return withoutThrownText(tool.refusal?.message ?? '', [tool].filter(isCallFailure));
}

/** A run that an earlier release stored may have copied that text to its error or its result. */
export function withoutCallFailures<T>(shown: T, tools: readonly ToolEntry[]): T {
  const failed = tools.filter(isCallFailure);
  if (failed.length === 0) return shown;
  return JSON.parse(JSON.stringify(shown), (_, value: unknown) =>
    typeof value === 'string' ? withoutThrownText(value, failed) : value,
  );
}

function isCallFailure({ name, refusal }: Pick<ToolEntry, 'name' | 'refusal'>): boolean {
  return refusal?.code === 'call_failed' && refusal.message.startsWith(prefixOf(name));
}

/** The copy may have been shortened, so nothing tells where it ends, and all that follows it goes too. */
function withoutThrownText(text: string, failed: readonly Pick<ToolEntry, 'name'>[]): string {
  return failed.reduce((left, { name }) => {
    const at = left.indexOf(prefixOf(name));
    return at < 0 ? left : `${left.slice(0, at)}"${name}" failed.`;
  }, text);
}

function prefixOf(name: string): string {
  return `"${name}" failed: `;
}
