// Converts marks to and from DynamoDB items, and reads and writes them.
import { SECOND } from '../model/duration.js';
import type { CommandStore } from '../runtime/ports.js';
import type { Mark, ModuleMarks } from '../runtime/support/records.js';
import { asRead } from './conditions.js';
import { checkFormat, type Item, number, text, toItem } from './items.js';
import { markPartition, secretKey } from './keys.js';
import type { Table } from './table.js';

/** How long a process trusts a finished mark. Without this, every page and every new unique value would read it. */
const CACHE_MS = 30 * SECOND;

export function markItem({ module, index, stateVersion, notBefore, progressedAt, tasks, ...rest }: Mark): Item {
  const values = {
    ...rest,
    schema: stateVersion,
    notbefore: notBefore,
    progressed: progressedAt,
    tasks: JSON.stringify(tasks),
  };
  return toItem({ pk: markPartition(module), sk: index }, values);
}

function toMark(module: string, item: Item): Mark {
  return {
    module,
    index: text(item, 'sk'),
    version: number(item, 'version'),
    stateVersion: item.schema && number(item, 'schema'),
    fingerprint: item.fingerprint?.S,
    trust: item.trust?.S as Mark['trust'],
    pass: text(item, 'pass'),
    stage: text(item, 'stage') as Mark['stage'],
    notBefore: number(item, 'notbefore'),
    position: item.position?.S,
    tasks: JSON.parse(text(item, 'tasks')),
    found: number(item, 'found'),
    progressedAt: number(item, 'progressed'),
    rev: text(item, 'rev'),
  };
}

export function markWriter(table: Table): CommandStore['putMark'] {
  return (mark, seen) => table.put(markItem(mark), asRead('rev', seen?.rev));
}

export function markReader(table: Table): CommandStore['readMarks'] {
  const cache = new Map<string, { readonly readAt: number; readonly answer: ModuleMarks }>();
  return async (module, isEnough) => {
    const recent = cache.get(module);
    const readAt = Date.now();
    if (recent && readAt - recent.readAt < CACHE_MS && isEnough?.(recent.answer)) return recent.answer;
    const items = await table.readPartition(markPartition(module));
    items.forEach(checkFormat);
    const secret = items.find((item) => item.sk?.S === secretKey(module).sk);
    const marks = items.filter((item) => item !== secret).map((item) => toMark(module, item));
    const answer = { marks, secret: secret && text(secret, 'secret') };
    cache.set(module, { readAt, answer });
    return answer;
  };
}
