// An app whose payloads, and number of subscriptions, can be as large as a measurement needs.
import { aggregate, command, defineApp, defineModule, event, expose, subscription } from 'eventspine';
import * as z from 'zod';

const Lines = z.array(z.object({ sku: z.string(), quantity: z.int() }));
const Listed = event('source.v1.Listed', z.object({ id: z.string(), lines: Lines }));

const List = command('List', {
  upserts: aggregate('Listing', z.object({ lines: Lines })),
  input: z.object({ id: z.string(), lines: Lines, announced: Lines }),
  id: ({ input }) => input.id,
  emits: [Listed],
  handle: ({ input, emit }) => {
    emit(Listed, { id: input.id, lines: input.announced });
    return { lines: input.lines };
  },
});

const Append = command('Append', {
  upserts: aggregate('Ledger', z.object({ lines: Lines })),
  input: Listed.schema,
  id: ({ input }) => input.id,
  handle: ({ input, state }) => ({ lines: [...(state?.lines ?? []), ...input.lines] }),
});

const subscriptions = Array.from({ length: Number(process.env.SUBSCRIPTIONS ?? 1) }, (_, at) =>
  subscription(`Append${at}`, { on: Listed, command: Append }),
);

export default defineApp('bulky', {
  modules: [
    defineModule('source', { commands: [List], http: [expose(List)] }),
    defineModule('sink', { commands: [Append], subscriptions }),
  ],
});
