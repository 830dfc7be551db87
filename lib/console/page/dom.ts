// Elements are built from nodes and text, never from markup, so whatever an event holds stays text.

export type Child = Node | string | false | null | undefined;
type Attributes = Readonly<Record<string, string | number | boolean | undefined | ((event: Event) => void)>>;

function fill<E extends Element>(element: E, attributes: Attributes, children: readonly Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.replace(/^on/, ''), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Replaces the content. An element with the same `data-key` keeps its focus, and stays open. */
export function redraw(holder: Element, children: readonly Child[]): void {
  const keyOf = (element: Element | null): string | null | undefined => element?.getAttribute('data-key');
  const focused = holder.contains(document.activeElement) ? keyOf(document.activeElement) : undefined;
  const open = [...holder.querySelectorAll('details[open] > summary')].map(keyOf);
  holder.replaceChildren();
  fill(holder, {}, children);
  for (const element of holder.querySelectorAll<HTMLElement>('[data-key]')) {
    if (open.includes(keyOf(element))) element.parentElement?.setAttribute('open', '');
    if (keyOf(element) === focused) element.focus({ preventScroll: true });
  }
}
