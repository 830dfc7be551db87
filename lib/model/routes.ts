import type { Aggregate } from './aggregate.js';
import type { Exposure } from './expose.js';
import type { Module } from './module.js';
import type { Operation } from './operation.js';
import type { Webhook } from './webhook.js';

/** `key` is API Gateway's route key, which both the template and the api function go by. */
export type Route = { readonly key: string; readonly name: string } & (
  | { readonly kind: 'operation'; readonly exposure: Exposure; readonly operation: Operation }
  | { readonly kind: 'read' | 'list'; readonly exposure: Exposure; readonly aggregate: Aggregate }
  | { readonly kind: 'webhook'; readonly webhook: Webhook }
);

export function routesOf(module: Module): Route[] {
  const exposed = module.http.flatMap((exposure): Route[] => {
    const { target } = exposure;
    const { name } = target;
    const path = `/${module.name}/${name}`;
    if (target.kind !== 'aggregate')
      return [{ kind: 'operation', key: `POST ${path}`, name, exposure, operation: target }];
    // The id is greedy, because it may hold slashes.
    const read = { kind: 'read', key: `GET ${path}/{id+}`, name, exposure, aggregate: target } as const;
    return target.listBy ? [read, { ...read, kind: 'list', key: `GET ${path}` }] : [read];
  });
  const webhooks = module.webhooks.map(
    (webhook): Route => ({ kind: 'webhook', key: `POST /webhooks/${webhook.name}`, name: webhook.name, webhook }),
  );
  return [...exposed, ...webhooks];
}
