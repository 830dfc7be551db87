import type { ListedEvent } from '../../operator/events.js';
import { h } from './dom.js';
import { empty, heading, table, traceLink, when } from './parts.js';
import { ask, live, type Visit } from './view.js';

export function events(visit: Visit): void {
  const field = h('input', {
    type: 'search',
    required: true,
    placeholder: 'Event id',
    'aria-label': 'Event id',
    size: 38,
  });
  const find = (event: Event): void => {
    event.preventDefault();
    location.hash = `#/trace/${encodeURIComponent(field.value.trim())}`;
  };
  visit.holder.append(
    heading('Events', 'The latest that were committed. Open one to see what came of it.'),
    h('form', { class: 'row', role: 'search', onsubmit: find }, field, h('button', {}, 'Trace')),
  );
  const advice =
    visit.about.stack === null
      ? [h('a', { href: '#/commands' }, 'Send a command'), ' that emits one.']
      : ['The outbox is empty.'];
  live(
    visit,
    () => ask<ListedEvent[]>('events'),
    (listed) => {
      if (listed.length === 0) return [empty('No events yet', ...advice)];
      const rows = listed.map(({ id, type, time, subject = '', preview }) => [
        when(time),
        traceLink(id, type),
        h('span', { class: 'clip', title: subject }, subject),
        h('code', { class: 'clip wide faint' }, preview),
      ]);
      return [table(['Time', 'Event', 'Subject', 'Data'], rows)];
    },
  );
}
