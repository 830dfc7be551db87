import { aggregate, command } from 'eventspine';
import * as z from 'zod';

const common = { input: z.object({ n: z.int().default(1) }), id: () => 'id' };

const Cart = aggregate(
  'Cart',
  z.object({ lines: z.array(z.object({ sku: z.string() })), note: z.string().optional() }),
);
const cart = { ...common, updates: Cart };

command('EmptyArray', {
  ...cart,
  handle: () => ({ lines: [] }),
});

command('Append', {
  ...cart,
  handle: ({ state }) => ({ ...state, lines: [...state.lines, { sku: 'a' }] }),
});

command('Filter', {
  ...cart,
  handle: ({ state }) => ({ lines: state.lines.filter(({ sku }) => sku !== 'a'), note: 'less' }),
});

command('AppendWrongType', {
  ...cart,
  // @ts-expect-error sku is text
  handle: ({ state }) => ({ lines: [...state.lines, { sku: 1 }] }),
});

command('MisspeltOptional', {
  ...cart,
  // @ts-expect-error misspelt field
  handle: () => ({ lines: [], ntoe: 'a' }),
});

const Tags = aggregate('Tags', z.array(z.string()));
const tags = { ...common, upserts: Tags };

command('StateIsAnEmptyArray', {
  ...tags,
  handle: () => [],
});

command('StateIsALiteralArray', {
  ...tags,
  handle: () => ['a'],
});

command('StateIsALongerArray', {
  ...tags,
  handle: ({ state = [] }) => [...state, 'a'],
});

command('StateIsAWrongArray', {
  ...tags,
  // @ts-expect-error tags are text
  handle: () => [1],
});

const Counts = aggregate('Counts', z.record(z.string(), z.int()));
const counts = { ...common, upserts: Counts };

command('StateIsARecord', {
  ...counts,
  handle: ({ state }) => ({ ...state, anything: 1 }),
});

const Door = aggregate(
  'Door',
  z.discriminatedUnion('is', [
    z.object({ is: z.literal('open') }),
    z.object({ is: z.literal('locked'), code: z.int() }),
  ]),
);
const door = { ...common, updates: Door };

command('Toggle', {
  ...door,
  handle: ({ state, input }) => (state.is === 'open' ? { is: 'locked', code: input.n } : { is: 'open' }),
});

command('Narrow', {
  ...door,
  handle: ({ state }) => (state.is === 'locked' ? { ...state, code: state.code + 1 } : state),
});

command('VariantLacksItsField', {
  ...door,
  // @ts-expect-error a locked door has a code
  handle: () => ({ is: 'locked' }),
});

command('VariantMisspelt', {
  ...door,
  // @ts-expect-error misspelt field
  handle: ({ state }) => ({ ...state, cdoe: 1 }),
});

command('AsyncToggle', {
  ...door,
  handle: async ({ state, input }) => (state.is === 'open' ? { is: 'locked', code: input.n } : { is: 'open' }),
});

command('AsyncAppend', {
  ...cart,
  handle: async ({ state }) => ({ ...state, lines: [...state.lines, { sku: 'a' }] }),
});

command('MisspeltInAnItem', {
  ...cart,
  // @ts-expect-error misspelt field
  handle: ({ state }) => ({ lines: state.lines.map((line) => ({ ...line, suk: 'a' })) }),
});

const Profile = aggregate(
  'Profile',
  z.object({
    address: z.object({ city: z.string() }).nullable(),
    scores: z.record(z.string(), z.object({ best: z.int() })),
    pair: z.tuple([z.string(), z.object({ n: z.int() })]),
    loose: z.looseObject({}),
    json: z.json(),
    anything: z.unknown(),
  }),
);
const profile = { ...common, updates: Profile };

command('NestedAndOpenFields', {
  ...profile,
  handle: ({ state, id }) => ({
    address: { city: 'Oslo' },
    scores: { ...state.scores, [id]: { best: 1 }, 7: { best: 2 } },
    pair: ['a', { n: 1 }],
    loose: { a: { b: 1 } },
    json: { a: [{ b: null }] },
    anything: { a: 1 },
  }),
});

command('OpenFieldsUnchanged', { ...profile, handle: ({ state }) => ({ ...state, address: null }) });

command('MisspeltNested', {
  ...profile,
  // @ts-expect-error misspelt field
  handle: ({ state }) => ({ ...state, address: { city: 'Oslo', ...state.address, ctiy: 'Bergen' } }),
});
