import { unsupported } from './template.js';

export type Matcher = (value: unknown) => boolean;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The value of JSON text that holds an object, and nothing for any other text. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Rules and mapping filters share this language. An operator that is not known fails here, before any event. */
export function compilePattern(pattern: unknown, owner: string): Matcher {
  if (Array.isArray(pattern)) {
    const choices = pattern.map((choice) => compileChoice(choice, owner));
    return (value) => [value].flat().some((item) => choices.some((matches) => matches(item)));
  }
  if (!isObject(pattern) || '$or' in pattern) throw unsupported(owner, `the pattern ${JSON.stringify(pattern)}`);
  const fields = Object.entries(pattern).map(([name, inner]) => [name, compilePattern(inner, owner)] as const);
  return (value) => isObject(value) && fields.every(([name, matches]) => matches(value[name]));
}

function compileChoice(choice: unknown, owner: string): Matcher {
  if (!isObject(choice)) return (value) => value === choice;
  const { prefix } = choice;
  if (typeof prefix !== 'string') throw unsupported(owner, `the pattern ${JSON.stringify(choice)}`);
  return (value) => typeof value === 'string' && value.startsWith(prefix);
}
