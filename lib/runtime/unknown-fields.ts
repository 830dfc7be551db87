import { EventspineError } from '../model/errors.js';
import { canonicalJson, findDifference, isRecord, ownField } from './json.js';

/**
 * Puts back what the running schema stripped on load, so that old code in a rolling deploy destroys nothing.
 * @param stored the state as it was stored
 * @param known the same, as the schema read it
 * @param next what the handler made of it
 */
export function carryUnknownFields(stored: unknown, known: unknown, next: unknown, path: string): unknown {
  if (Array.isArray(stored) && Array.isArray(known) && Array.isArray(next)) {
    return stored.length === known.length ? carryInArray(stored, known, next, path) : next;
  }
  if (!isRecord(stored) || !isRecord(known) || !isRecord(next)) return next;
  return Object.fromEntries([
    ...Object.entries(stored).filter(([key]) => !Object.hasOwn(known, key)),
    ...Object.entries(next).map(([key, value]) => [
      key,
      carryUnknownFields(ownField(stored, key), ownField(known, key), value, `${path}.${key}`),
    ]),
  ]);
}

/** Elements have no identity: an untouched one is found wherever it moved, and edited ones are paired in order. */
function carryInArray(stored: unknown[], known: unknown[], next: unknown[], path: string): unknown[] {
  const hasUnknown = (index: number): boolean =>
    findDifference(known[index], carryUnknownFields(stored[index], known[index], known[index], path)) !== undefined;
  if (!findDifference(stored, known)) return next;

  const places = new Map<string, number[]>();
  for (let index = known.length - 1; index >= 0; index--) {
    const text = canonicalJson(known[index]);
    const same = places.get(text);
    if (same) same.push(index);
    else places.set(text, [index]);
  }
  const texts = next.map(canonicalJson);
  // Among equal elements, one that kept its position keeps its own fields.
  const stayed = texts.map((text, index) => next.length === known.length && text === canonicalJson(known[index]));
  const origins = texts.map((text, index) => {
    if (stayed[index]) return index;
    const candidates = places.get(text) ?? [];
    let origin = candidates.pop();
    while (origin !== undefined && stayed[origin]) origin = candidates.pop();
    return origin;
  });
  const claimed = new Set(origins);
  const left = [...known.keys()].filter((index) => !claimed.has(index));
  const arrived = origins.filter((origin) => origin === undefined).length;
  if (arrived > 0 && arrived !== left.length && left.some(hasUnknown)) {
    throw new EventspineError(
      'unknown_fields',
      `${path} has elements with fields that this code does not know, and the change edits some while adding or removing others, so those fields would be lost. Deploy the newer schema, or drop the fields in an "upgrade".`,
    );
  }
  const edited = left.values();
  return next.map((item, index) => {
    const origin = origins[index] ?? (arrived === left.length ? edited.next().value : undefined);
    return origin === undefined ? item : carryUnknownFields(stored[origin], known[origin], item, `${path}.${index}`);
  });
}
