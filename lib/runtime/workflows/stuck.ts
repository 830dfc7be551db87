// Dead rows are indexed by subscription, so telling whether one run is stuck would mean reading them all. The commit that
// makes a row dead therefore notes it in a page of its run, and of each run above that. The row still decides.
import { SECOND } from '../../model/duration.js';
import { commitWork } from '../commit/commit.js';
import type { Consumer, Delivery } from '../delivery/delivery.js';
import { tryReadEnvelope } from '../events/envelope.js';
import { runTaskOf } from '../events/tasks.js';
import type { CommandStore, DeliveryStore } from '../ports.js';
import { hasEnded, type Journal, journalIn, journalWrite, type RunLink, runRef } from '../state/journal.js';
import { DEAD_NOTES, readDeadNotes } from '../state/run-pages.js';
import { inParallel } from '../support/concurrency.js';
import { isFinished, type PagesRef, type SubscriptionRef, type UnfinishedRow, type Write } from '../support/records.js';
import { isStorageFailure } from '../support/refusal.js';
import { PAGES_OUTLIVE_MS } from './storing.js';

const COMMIT_MS = 2 * SECOND;
const [NOTES_AT_ONCE, DELETES_AT_ONCE] = [50, 16];

/** Writes the dead row of a workflow's delivery. False if someone else has written the row. */
export async function writeDeadRow(
  { runtime, subscriber }: Consumer,
  { ref, meta }: Delivery,
  seen: UnfinishedRow | undefined,
  row: UnfinishedRow,
): Promise<boolean> {
  const { store, clock } = runtime;
  const envelope = tryReadEnvelope(row.envelope);
  const task = envelope && runTaskOf(envelope);
  const isOutOfReach = (runtime.app.tenant === undefined) !== (meta.tenant === undefined);
  if (task?.start === undefined || isOutOfReach)
    return store.putDelivery(ref, row, { is: 'unchanged', rev: seen?.rev });
  const own: RunLink = { workflow: ref.subscription, run: task.run, start: task.start };
  const page = { key: DEAD_NOTES + ref.eventId, text: JSON.stringify(own) };

  /** The runs whose items the commit leaves unchecked, since thousands of deaths would compete for one. */
  const unguarded = new Map<string, { readonly link: RunLink; readonly pages: PagesRef }>();
  const notesFrom = async (link: RunLink | undefined): Promise<Write[]> => {
    if (!link) return [];
    const workflow = { module: ref.module, subscription: link.workflow };
    const stored = await store.getAggregate(runRef(workflow, link.run));
    const journal = journalIn(stored);
    if (!isUnderWay(journal, link)) return [];
    // A run with no page of its log stays readable to code that knows only format 1.
    const log = journal.log ?? { id: clock.newId(clock.now()), pages: 0 };
    if (journal.hasDied) unguarded.set(link.start, { link, pages: { ...workflow, log: log.id } });
    const flag = journal.hasDied
      ? []
      : [journalWrite(runRef(workflow, link.run), stored, { ...journal, log, hasDied: true })];
    return [...flag, { kind: 'page', ref: { ...workflow, log: log.id }, page }, ...(await notesFrom(journal.parent))];
  };
  const outcome = await commitWork(runtime, {
    name: subscriber.name,
    cause: { correlationId: meta.correlationId, causationId: undefined, hops: 0 },
    deadline: clock.now() + COMMIT_MS,
    decide: async (unit) => unit.writes.push(...(await notesFrom(own))),
    claim: () => ({ kind: 'delivery', ref, row, seen: { rev: seen?.rev } }),
  });
  if (outcome.kind !== 'committed') return false;
  // One of them may have ended meanwhile, and its pages have got their expiry without this one.
  await inParallel([...unguarded.values()], DELETES_AT_ONCE, async ({ link, pages }) => {
    if (isUnderWay(journalIn(await store.getAggregate(runRef(pages, link.run))), link)) return;
    await store.expirePage(pages, page, clock.now() + PAGES_OUTLIVE_MS);
  }).catch(unlessStorageFailure);
  return true;
}

/** A note that is left over does no harm, so tidying it must not fail the work at hand. */
function unlessStorageFailure(error: unknown): void {
  if (!isStorageFailure(error)) throw error;
}

function isUnderWay(journal: Journal, { start }: RunLink): boolean {
  return journal.start?.meta.id === start && !hasEnded(journal);
}

/** Whether the run, or one below it, has a dead delivery. It removes the notes that can never matter again. */
export async function isStuck(
  store: CommandStore & Pick<DeliveryStore, 'getDeliveries'>,
  workflow: SubscriptionRef,
  journal: Journal,
): Promise<boolean> {
  if (!journal.hasDied || !journal.log || hasEnded(journal)) return false;
  const { module } = workflow;
  const pages = { ...workflow, log: journal.log.id };
  // The first note most often settles it.
  for await (const { notes } of readDeadNotes(store, pages, NOTES_AT_ONCE, 1)) {
    const { rows, aggregates } = await store.getDeliveries(
      notes.map(({ eventId, link }) => ({ module, subscription: link.workflow, eventId })),
      notes.map(({ link }) => runRef({ module, subscription: link.workflow }, link.run)),
    );
    const isOver = notes.map(
      ({ link }, at) => !rows[at] || isFinished(rows[at]) || !isUnderWay(journalIn(aggregates[at]), link),
    );
    const stale = notes.filter((_, at) => isOver[at]);
    await inParallel(stale, DELETES_AT_ONCE, ({ key }) => store.deletePage(pages, key)).catch(unlessStorageFailure);
    if (rows.some((row, at) => row?.status === 'dead' && !isOver[at])) return true;
  }
  return false;
}
