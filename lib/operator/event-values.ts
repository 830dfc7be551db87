// The values in an event by which a person knows it, such as ids and names.
import type { Envelope } from '../runtime/events/envelope.js';
import { idInSubject } from '../runtime/events/previous.js';
import { taskOf } from '../runtime/events/tasks.js';

/** Its subject's id, and each text and number in its data, as text. Of a task, only what it says of the user's own. */
export function valuesOf(envelope: Pick<Envelope, 'meta' | 'data'>): Set<string> {
  const { run, item, of } = Object(taskOf(envelope));
  const values = of ? valuesOf(of) : new Set<string>();
  const left: unknown[] = [idInSubject(envelope.meta.subject), ...(taskOf(envelope) ? [run, item] : [envelope.data])];
  for (const value of left) {
    if (typeof value === 'object' && value !== null) for (const inner of Object.values(value)) left.push(inner);
    else if ((typeof value === 'string' && value !== '') || typeof value === 'number') values.add(String(value));
  }
  return values;
}
