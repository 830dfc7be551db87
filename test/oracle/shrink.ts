// Makes a case on which the engine and the oracle disagree as small as it will go.
import type { Case } from './generate.js';

export async function shrink(given: Case, fails: (smaller: Case) => Promise<boolean>): Promise<Case> {
  for (const smaller of smallerThan(given)) if (await fails(smaller as Case)) return shrink(smaller as Case, fails);
  return given;
}

const OPTIONAL = /^(is[A-Z]|waitSeconds|goesOn|ends|dispatches|asDate|onlyEven|label|slot|handler|finalizer|timeout)/;
const STATEMENTS = ['const', 'undo', 'withdraw', 'throw'];

function* smallerThan(value: unknown): Generator<unknown> {
  if (typeof value !== 'object' || value === null) return;
  if (Array.isArray(value)) {
    for (const at of value.keys()) yield value.toSpliced(at, 1);
    for (const [at, part] of value.entries()) for (const smaller of smallerThan(part)) yield value.with(at, smaller);
    return;
  }
  const { kind, times, first, second, handler, parts = [], body = [] } = Object(value);
  const isExpression = (node): boolean => node?.kind && node.kind !== 'variable' && !STATEMENTS.includes(node.kind);
  if (isExpression({ kind })) yield* [first, second, handler, ...parts, ...body].filter(isExpression);
  if (times > 2) yield { ...value, times: Math.floor(times * 0.8) };
  for (const [key, field] of Object.entries(value)) {
    if (field !== undefined && OPTIONAL.test(key)) yield { ...value, [key]: undefined };
    const mustStay = (smaller: unknown): boolean => ['parts', 'events'].includes(key) && Object(smaller).length === 0;
    for (const smaller of smallerThan(field)) if (!mustStay(smaller)) yield { ...value, [key]: smaller };
  }
}
