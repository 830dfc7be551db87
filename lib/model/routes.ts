import type { Aggregate } from './aggregate.js';
import type { Command } from './command.js';
import type { Exposure } from './expose.js';
import type { Module } from './module.js';

/** `key` is API Gateway's route key, which both the template and the api function go by. */
export type Route = { readonly key: string; readonly exposure: Exposure } & (
  | { readonly kind: 'operation'; readonly operation: Command }
  | { readonly kind: 'read'; readonly aggregate: Aggregate }
);

export function routesOf(module: Module): Route[] {
  return module.http.map((exposure): Route => {
    const { target } = exposure;
    const path = `/${module.name}/${target.name}`;
    // The id is greedy, because it may hold slashes.
    if (target.kind === 'aggregate') return { kind: 'read', key: `GET ${path}/{id+}`, exposure, aggregate: target };
    return { kind: 'operation', key: `POST ${path}`, exposure, operation: target };
  });
}
