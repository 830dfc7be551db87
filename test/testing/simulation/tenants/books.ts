// What all parts of the scenario share. Each tenant has a mark of its own, and each line of its accounts ends with it.
import { aggregate, command, event } from 'eventspine';
import * as z from 'zod';

export const Line = z.object({ id: z.string(), line: z.string(), mark: z.string(), padding: z.string().optional() });
export const [Entered, Padded, Begun, Paid, Uploaded, Joined] = [
  'Entered',
  'Padded',
  'Begun',
  'Paid',
  'Uploaded',
  'Joined',
].map((name) => event(`books.v1.${name}`, Line));
/** What `Write` emits for each line. */
const WRITTEN = { entry: Entered, large: Padded, flow: Begun };

export const id = ({ input }) => input.id;
export const note = (line: string, mark: string) => ({ id: 'x', line, mark });
export const markOf = (tenant: string | undefined) => `mark of ${tenant}.`;

/** @param isIndexed false for the code from before a deploy */
export function declareBooks(isIndexed: boolean) {
  const Account = aggregate(
    'Account',
    z.object({ mark: z.string(), group: z.string(), lines: z.array(z.string()), due: z.string().optional() }),
    {
      listBy: 'group',
      ...(isIndexed && {
        lists: { all: { by: () => 'all', sort: ({ state }) => state.mark } },
        unique: { name: ({ id }) => `name ${id}` },
      }),
    },
  );
  const Open = command('Open', {
    creates: Account,
    input: z.object({ id: z.string(), mark: z.string() }),
    id,
    handle: ({ input: { mark } }) => ({ mark, group: 'g', lines: [] }),
  });
  const add = ({ input, state }) => ({ ...state, lines: [...state.lines, `${input.line}, ${input.mark}`] });
  const Note = command('Note', { updates: Account, input: Line, id, handle: add });
  const Write = command('Write', {
    updates: Account,
    input: Line.extend({ count: z.int() }),
    id,
    emits: Object.values(WRITTEN),
    handle({ input: { count, ...input }, state, emit }) {
      for (let n = 1; n <= count; n++)
        emit(WRITTEN[input.line], { ...input, line: `${input.line} ${n}`, mark: state.mark });
      return state;
    },
  });
  const Organisation = aggregate('Organisation', z.object({ due: z.string().optional() }), {
    shared: true,
    lists: { all: { by: () => 'all' } },
  });
  const Join = command('Join', {
    upserts: Organisation,
    input: Line,
    id,
    emits: [Joined],
    handle({ input, now, emit }) {
      if (input.line === 'joined') emit(Joined, input);
      return { due: new Date(now.getTime() + 30_000).toISOString() };
    },
  });
  return { Account, Open, Note, Write, Organisation, Join };
}
