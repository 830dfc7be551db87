import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { EventspineError, messageOf } from '../model/errors.js';
import type { JsonSchema } from '../model/json-schema.js';
import type { Party } from './check-against.js';
import { rulesOf } from './schemas.js';
import { type AppSnapshot, SNAPSHOT_FORMAT } from './snapshot.js';

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === 'string';
// rulesOf throws on a keyword of the wrong shape.
const schema: Test = (value) => value === null || (typeof value === 'object' && !!rulesOf(value as JsonSchema));
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || test(value);
const flag = optional((value) => value === true);
const list =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const record =
  (fields: Record<string, Test>): Test =>
  (value) =>
    Object.entries(fields).every(([name, test]) => test(Object(value)[name]));
const named = (fields: Record<string, Test>): Test => list(record({ name: text, ...fields }));

const isSnapshot = record({
  eventspineContracts: (value) => value === SNAPSHOT_FORMAT,
  app: optional(text),
  tenant: flag,
  imports: optional(named({ schema })),
  events: named({ schema }),
  listeners: named({ on: list(text) }),
  modules: named({
    storedAs: text,
    aggregates: named({
      storedAs: text,
      version: Number.isInteger,
      shared: flag,
      schema,
      indexes: optional(
        named({
          kind: text,
          version: Number.isInteger,
          field: optional(text),
          sorted: optional((value) => typeof value === 'boolean'),
        }),
      ),
    }),
    subscriptions: named({
      storedAs: text,
      on: list(text),
      copies: named({ schema }),
      timerOf: optional(text),
      fallback: optional(text),
      ordered: optional((value) => typeof value === 'boolean'),
      from: optional(text),
      workflow: optional(
        record({
          version: Number.isInteger,
          awaits: list(text),
          alsoStarts: optional(list(text)),
          input: optional(schema),
          progress: optional(schema),
          output: optional(schema),
        }),
      ),
    }),
  }),
  routes: named({
    auth: text,
    schema: optional(schema),
    output: optional(schema),
    progress: optional(schema),
    module: optional(text),
  }),
});

const OWN_FIX = 'Restore it from version control, or delete it and run: eventspine check --update';

/** Reads another app's snapshot, which must exist. */
export function readParty(file: string): Party {
  const fix = 'Pass the file that "eventspine check --update" wrote in the other repository.';
  const snapshot = readSnapshot(file, fix);
  if (!snapshot) throw new EventspineError('snapshot_not_found', `There is no snapshot at ${file}. ${fix}`);
  return { label: snapshot.app ? `app ${snapshot.app}` : `the app of ${file}`, snapshot };
}

/** Undefined if there is no such file. */
export function readSnapshot(file: string, fix: string = OWN_FIX): AppSnapshot | undefined {
  let format: unknown;
  try {
    if (!statSync(file, { throwIfNoEntry: false })) return undefined;
    const source = new TextDecoder().decode(readFileSync(file));
    if (/^<{7} /m.test(source)) throw new Error('it holds a merge conflict');
    const snapshot = JSON.parse(source);
    format = snapshot?.eventspineContracts;
    if (isSnapshot(snapshot)) return snapshot;
    throw new Error('parts of it are missing or misshapen');
  } catch (error) {
    if (typeof format === 'number' && format > SNAPSHOT_FORMAT) {
      throw new EventspineError(
        'snapshot_too_new',
        `${file} has format ${format}, and this eventspine reads format ${SNAPSHOT_FORMAT}. Upgrade eventspine.`,
      );
    }
    throw new EventspineError(
      'snapshot_unreadable',
      `${file} cannot be read as a snapshot: ${messageOf(error)}. ${fix}`,
    );
  }
}

export function writeOutput(file: string, content: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${content}\n`);
  } catch (error) {
    throw new EventspineError('file_not_written', `${file} could not be written. ${messageOf(error)}`);
  }
}
