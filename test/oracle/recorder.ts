// Writes the timeline of each run from the writes that the table gets. It goes by the stored format and not by the engine.
import type { Inspector } from 'eventspine/testing';
import { readEnvelope } from '../../lib/runtime/events/envelope.js';
import type { StoreObserver } from '../../lib/testing/memory/store.js';
import { readEffects, type Subject, subjects } from './app.js';
import type { Happening, ItemEnding } from './timeline.js';

class Recorded {
  commits = 0;
  hasStarted = false;
  ending: string | undefined;
  /** The end of the log's pages, where a line has yet to be completed. */
  unread = '';
  readonly tools = new Map<string, 'open' | 'over'>();
  readonly emitted: string[] = [];
  /** The errors of its dead deliveries, by their ids, and of all that have been dead. */
  readonly dead = new Map<string, string>();
  readonly everDead = new Set<string>();

  constructor(readonly timeline: Happening[]) {}
}

export class Recorder implements StoreObserver {
  /** Told of each commit to a run that has started, with the count of them. */
  onCommit: (run: string, count: number) => void = () => {};
  /** The type, time and data of each event and task, by its id. */
  readonly sent = new Map<string, { type: string; time: number; data: Record<string, string> }>();
  private readonly runs = new Map<string, Recorded>();
  private readonly endedItems = new Set<string>();
  private readonly carriers = new Set<string>();

  constructor(private readonly now: () => number) {}

  of(run: string): Recorded {
    if (!this.runs.has(run)) this.runs.set(run, new Recorded((subjects.get(run) as Subject).timeline));
    return this.runs.get(run) as Recorded;
  }

  async rest(inspector: Inspector, run: string, isLast: boolean): Promise<void> {
    const { timeline, emitted, dead, everDead } = this.of(run);
    const own = { emitted: [...emitted], dead: [...dead.values()], everDead: [...everDead] };
    timeline.push({ kind: 'rest', isLast, seen: { ...(await readEffects(inspector, run)), ...own } });
  }

  row({ eventId }, { status, error, reason = '', envelope = '' }): void {
    // A call that has left its carrier has been in no outbox.
    if (envelope && !this.sent.has(eventId)) this.noteSent(envelope);
    const { data } = this.sent.get(eventId) ?? {};
    if (!data) return;
    const { timeline, dead, everDead, ending } = this.of(data.run);
    if (status === 'dead') everDead.add(dead.set(eventId, error).get(eventId) as string);
    else dead.delete(eventId);
    const [{ name }, item] = [data, data.item?.slice(data.run.length + 1)];
    if (ending === 'terminated' || this.endedItems.has(eventId)) return;
    if (reason.includes('operator')) timeline.push({ kind: 'discarded', name, item });
    if (data.kind !== 'item' || !['done', 'skipped', 'discarded'].includes(status)) return;
    const how: ItemEnding = status !== 'skipped' ? status : reason.includes('deleted') ? 'deleted' : 'dropped';
    this.endedItems.add(eventId);
    timeline.push({ kind: 'item ended', name, item, how });
  }

  transaction({ writes }): void {
    const ofKind = (kind: string) => writes.filter((write) => write.kind === kind);
    const left = ofKind('event').map(({ envelope }) => {
      const { type, data } = this.noteSent(envelope);
      if (type === 'Posted') this.of(data.run).emitted.push(data.line);
      return data;
    });
    for (const { ref, row } of ofKind('delivery')) this.recordDelivery(ref, row, left);
    const item = ofKind('aggregate').find(({ ref }) => ref.aggregate.startsWith('run.'));
    if (!item) return;
    const run = this.of(item.ref.id);
    const { timeline } = run;
    const journal = JSON.parse(item.next.state);
    if (journal.start && !run.hasStarted) timeline.push({ kind: 'start', time: Date.parse(journal.start.meta.time) });
    run.hasStarted = journal.start !== undefined;

    const items = left.filter(({ kind }) => kind === 'item');
    const pages = ofKind('page').filter(({ page }) => page.key.startsWith('log#'));
    const lines = (run.unread + pages.map(({ page }) => page.text).join('')).split('\n');
    run.unread = lines.pop() as string;
    const records = [...lines.map((line) => JSON.parse(line)), journal].flatMap(({ tools = [] }) => tools);
    const changed = records.filter(({ name }) => run.tools.get(name) !== 'over');

    // Within a commit, `run` comes before the undos, and those come last first.
    const undos = [...new Set<number>(changed.flatMap(({ undo }) => undo ?? []))].sort((a, b) => b - a);
    for (const undo of [undefined, ...undos]) {
      const own = changed.filter((record) => record.undo === undo);
      this.recordTools(run, own);
      const status = journal.ending?.status;
      if (status !== run.ending) timeline.push({ kind: 'ending', status });
      run.ending = status;
      for (const { name } of own.filter(({ dropped }) => dropped)) timeline.push({ kind: 'drop', name });
    }
    for (const name of new Set<string>(items.map(({ name }) => name))) {
      const ids = items.filter((task) => task.name === name).map((task) => task.item.slice(task.run.length + 1));
      timeline.push({ kind: 'items', name, ids });
    }
    if (run.hasStarted) this.onCommit(item.ref.id, ++run.commits);
  }

  private noteSent(envelope: string) {
    const { meta, data: own } = readEnvelope(envelope);
    // The task that answers for a call which has run out of attempts holds that call's own task.
    const data = own.kind === 'fallback' ? { ...own.of.data, kind: own.kind } : own;
    const sent = { type: meta.type.split('.').at(-1), time: Date.parse(meta.time), data };
    this.sent.set(meta.id, sent);
    return sent;
  }

  /** @param left the tasks that the same commit leaves */
  private recordDelivery(ref, row, left): void {
    this.row(ref, row);
    const { type, time, data } = this.sent.get(ref.eventId) ?? {};
    // A carrier has brought its event in the commit that made it one, and brings nothing when it is finished.
    const isCarrier = row.envelope !== undefined && JSON.parse(row.envelope).carrier === true;
    if (!data || !(isCarrier || row.status === 'done') || this.carriers.has(ref.eventId)) return;
    if (isCarrier) this.carriers.add(ref.eventId);
    const { timeline } = this.of(data.run);
    if (type === 'Replied' || type === 'Poked') timeline.push({ kind: 'event', type, number: data.number, time });
    const isPutOff = left.some(({ kind, name }) => kind === 'wake' && name === data.name);
    if (data.kind === 'wake' && !isPutOff) timeline.push({ kind: 'timeout', name: data.name, time: this.now() });
  }

  private recordTools({ tools, timeline }: Recorded, records): void {
    const toBegin = records.filter(({ name }) => !tools.has(name));
    const begin = (count: number): void => {
      for (const { name, began } of toBegin.splice(0, count)) timeline.push({ kind: 'begin', name, time: began });
    };
    for (const record of records.filter(({ order }) => order).sort((a, b) => a.order - b.order)) {
      begin(toBegin.indexOf(record) + 1);
      const gaveUp = record.refusal?.code === 'call_failed' || undefined;
      timeline.push({ kind: 'finish', name: record.name, time: record.ended, gaveUp });
    }
    begin(toBegin.length);
    for (const { name, order, dropped } of records) tools.set(name, order || dropped ? 'over' : 'open');
  }
}
