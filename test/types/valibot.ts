import { aggregate, command, event, subscription } from 'eventspine';
import * as v from 'valibot';
import { exactly } from './exactly.js';
import { OrderPlaced } from './shop.js';

const Noted = event('notes.v1.Noted', v.object({ text: v.string() }));
const Notes = aggregate('Notes', v.object({ status: v.picklist(['OPEN', 'SHUT']), texts: v.array(v.string()) }));
const update = { updates: Notes, input: v.object({ text: v.string() }), id: () => 'id' };

const Note = command('Note', {
  ...update,
  emits: [Noted],
  handle: ({ state, input, emit }) => {
    exactly<'OPEN' | 'SHUT'>()(state.status);
    emit(Noted, input);
    // @ts-expect-error a number for text
    emit(Noted, { text: 1 });
    return { status: 'OPEN', texts: [...state.texts, input.text] };
  },
});

command('Misspelt', {
  ...update,
  // @ts-expect-error misspelt field
  handle: ({ state }) => ({ ...state, stauts: 'SHUT' }),
});

subscription('EventFits', { on: Noted, command: Note });
subscription('FromZod', { on: OrderPlaced, command: Note, input: { text: 'event.order_id' } });
// @ts-expect-error a number for text
subscription('WrongType', { on: OrderPlaced, command: Note, input: { text: 'event.total_cents' } });
