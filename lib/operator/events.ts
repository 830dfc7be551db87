// Finding events in the outbox.
import { EventspineError } from '../model/errors.js';
import type { EventMeta } from '../model/event.js';
import { suggest } from '../model/suggest.js';
import { type Envelope, isEventId, logFieldsIn, readEnvelope } from '../runtime/envelope.js';
import { type EventRef, isFinished } from '../runtime/records.js';
import { SHARDS } from '../runtime/sweep/positions.js';
import { inParallel } from '../runtime/waiting.js';
import { eventNamesOf } from './names.js';
import type { Site } from './ports.js';

const IDS_TO_SUGGEST_FROM = 200;

export interface ListedEvent extends EventMeta {
  /** The start of its data, as JSON. */
  readonly preview: string;
}

/** Newest first. */
export async function latestEvents(site: Site, limit: number): Promise<ListedEvent[]> {
  const envelopes = await site.store.getEnvelopes(await latestEventRefs(site, limit));
  // One that cannot be read is the relay's to report, and must not hide the others.
  const readable = envelopes.filter((text) => text !== undefined).filter((text) => logFieldsIn(text).eventId);
  return readable
    .map(readEnvelope)
    .map(({ meta, data }) => ({ ...meta, preview: JSON.stringify(data ?? null).slice(0, 200) }));
}

async function latestEventRefs(site: Site, limit: number): Promise<EventRef[]> {
  const partitions = eventNamesOf(site).flatMap((type) => SHARDS.map((shard) => ({ type, shard })));
  let newest: EventRef[] = [];
  await inParallel(partitions, 16, async ({ type, shard }) => {
    const found = (await site.store.latestEventIds(type, shard, limit)).map((id) => ({ id, type }));
    newest = [...newest, ...found].sort((a, b) => (a.id < b.id ? 1 : -1)).slice(0, limit);
  });
  return newest;
}

/** An id does not tell the event's name, so every name is tried. Rows keep a copy after the outbox has let go. */
export async function findEvent(site: Site, id: string): Promise<Envelope | undefined> {
  if (!isEventId(id)) return undefined;
  const { store, subscriptions } = site;
  const stored = (await store.getEnvelopes(eventNamesOf(site).map((type) => ({ id, type })))).find(Boolean);
  if (stored) return readEnvelope(stored);
  const { rows } = await store.getDeliveries(subscriptions.map(({ ref }) => ({ ...ref, eventId: id })));
  const copy = rows.flatMap((row) => (row && !isFinished(row) ? [row.envelope] : []))[0];
  return copy === undefined ? undefined : readEnvelope(copy);
}

export async function unknownEvent(site: Site, id: string): Promise<EventspineError> {
  const latest = (await latestEventRefs(site, IDS_TO_SUGGEST_FROM)).map((event) => event.id);
  const hint = latest.length > 0 ? suggest(id, latest) : 'The outbox holds no events.';
  return new EventspineError('unknown_event', `There is no event "${id}", or it has expired. ${hint}`);
}
