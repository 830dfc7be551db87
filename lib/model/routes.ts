import type { Aggregate } from './aggregate.js';
import type { Exposure } from './expose.js';
import type { Module } from './module.js';
import type { Operation } from './operation.js';
import type { Webhook } from './webhook.js';

/** `key` is API Gateway's route key, which both the template and the api function go by. */
export type Route = { readonly key: string; readonly name: string } & (
  | { readonly kind: 'operation'; readonly exposure: Exposure; readonly operation: Operation }
  | { readonly kind: 'read'; readonly exposure: Exposure; readonly aggregate: Aggregate }
  | { readonly kind: 'webhook'; readonly webhook: Webhook }
);

export function routesOf(module: Module): Route[] {
  const exposed = module.http.map((exposure): Route => {
    const { target } = exposure;
    const { name } = target;
    const path = `/${module.name}/${name}`;
    // The id is greedy, because it may hold slashes.
    if (target.kind === 'aggregate')
      return { kind: 'read', key: `GET ${path}/{id+}`, name, exposure, aggregate: target };
    return { kind: 'operation', key: `POST ${path}`, name, exposure, operation: target };
  });
  const webhooks = module.webhooks.map(
    (webhook): Route => ({ kind: 'webhook', key: `POST /webhooks/${webhook.name}`, name: webhook.name, webhook }),
  );
  return [...exposed, ...webhooks];
}
