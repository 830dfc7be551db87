import { aggregate, command, defineModule, expose, subscription } from 'eventspine';
import * as z from 'zod';

export const Entry = aggregate(
  'Entry',
  z.object({ type: z.string(), time: z.string(), subject: z.string().optional() }),
  {
    listBy: 'subject',
  },
);

const RecordEntry = command('RecordEntry', {
  creates: Entry,
  input: Entry.schema.extend({ id: z.string() }),
  id: ({ input }) => input.id,
  handle: ({ input: { type, time, subject } }) => ({ type, time, subject }),
});

export const audit = defineModule('audit', {
  commands: [RecordEntry],
  subscriptions: [
    subscription('AuditRentals', {
      on: 'rentals.*',
      command: RecordEntry,
      input: { id: 'meta.id', type: 'meta.type', time: 'meta.time', subject: 'meta.subject' },
    }),
  ],
  http: [expose(Entry)],
});
