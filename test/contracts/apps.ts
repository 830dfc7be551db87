import * as z from 'zod';
import { checkApp } from '../../lib/contracts/check.js';
import { snapshotOf } from '../../lib/contracts/snapshot.js';
import { aggregate, command, defineApp, defineModule, event, expose, listener, subscription } from '../../lib/index.js';
import type { App } from '../../lib/model/app.js';
import type { Schema } from '../../lib/model/inference.js';

export const Empty = z.object({});
export const handle = () => undefined;

/** A publisher and a subscriber, of which a test changes one part. */
export function appWith(
  { data = Empty as Schema, state = Empty as Schema, input = Empty as Schema, ...parts } = {} as Parts,
) {
  const Placed = event(parts.event ?? 'sales.v1.Placed', data);
  const Order = aggregate(parts.aggregate ?? 'Order', state, parts.stored);
  const Place = command('Place', { creates: Order, input, emits: [Placed, ...(parts.emits ?? [])], handle });
  const sales = defineModule('sales', {
    commands: [Place],
    listeners: [listener('Note', { on: Placed, handle })],
    http: parts.route === false ? [] : [expose(Place, parts.route)],
  });
  const mail = defineModule(parts.module ?? 'mail', {
    subscriptions: [subscription('Mail', { on: parts.copy ? event(Placed.name, parts.copy) : 'sales.*', handle })],
    ...parts.mail,
  });
  return defineApp('app', { modules: [sales, mail, ...(parts.modules ?? [])] });
}

type Parts = ReturnType<typeof JSON.parse>;

/** By way of JSON, as a snapshot comes from its file. */
export const compare = (before: App, after: App) => checkApp(after, JSON.parse(JSON.stringify(snapshotOf(before))));

export const change = (before: Parts, after: Parts) => compare(appWith(before), appWith(after));

export function treeOf(value: z.ZodType) {
  const Tree = z.object({
    value,
    get children() {
      return z.array(Tree);
    },
  });
  return Tree;
}
