// What several views show.
import { type Child, h } from './dom.js';

export function heading(title: string, lead: string): HTMLElement {
  return h('header', { class: 'heading' }, h('h1', { tabindex: -1, 'data-key': 'heading' }, title), h('p', {}, lead));
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
  return h('div', { class: 'card empty' }, h('strong', {}, title), h('p', {}, ...advice));
}

export function alert(title: string, message: string): HTMLElement {
  return h('div', { class: 'alert', role: 'alert' }, h('strong', {}, title), h('p', {}, message));
}

export function pill(kind: string, text: string = kind): HTMLElement {
  return h('span', { class: `pill ${kind}` }, text);
}

export function table(head: readonly string[], rows: readonly (readonly Child[])[], kind = ''): HTMLElement {
  const top = h('thead', {}, h('tr', {}, ...head.map((name) => h('th', { scope: 'col' }, name))));
  const body = h('tbody', {}, ...rows.map((cells) => h('tr', {}, ...cells.map((cell) => h('td', {}, cell)))));
  return h('div', { class: 'card scroll' }, h('table', { class: kind }, top, body));
}

export function traceLink(id: string, text: string, key: string = id): HTMLElement {
  return h('a', { href: `#/trace/${encodeURIComponent(id)}`, 'data-key': key }, text);
}

export function when(iso: string): HTMLElement {
  const date = new Date(iso);
  const isToday = date.toDateString() === new Date().toDateString();
  return h('time', { datetime: iso, title: iso }, isToday ? date.toLocaleTimeString() : date.toLocaleString());
}

export function code(value: unknown): HTMLElement {
  return h('pre', {}, JSON.stringify(value, null, 2));
}

export function span(ms: number): string {
  const units = [
    ['d', 86_400_000],
    ['h', 3_600_000],
    ['min', 60_000],
    ['s', 1000],
  ] as const;
  const [unit, size] = units.find(([, length]) => ms >= length) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}
