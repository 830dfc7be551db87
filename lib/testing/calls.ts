// The ways into an app that the test kit and the simulator share.
import type { HttpResponse } from '../http/messages.js';
import { router } from '../http/router.js';
import { type App, findNamed, moduleOf } from '../model/app.js';
import type { Caller } from '../model/caller.js';
import { SECOND } from '../model/duration.js';
import { EventspineError } from '../model/errors.js';
import type { Module } from '../model/module.js';
import type { Operation } from '../model/operation.js';
import type { Webhook } from '../model/webhook.js';
import type { Runtime, Secrets } from '../runtime/ports.js';
import { execute } from '../runtime/request.js';
import { toJson } from '../runtime/validation.js';

const REQUEST_MS = 6 * SECOND;

export const TEST_CALLER: Caller = { kind: 'iam', id: 'arn:aws:iam::000000000000:role/test' };

export interface CallOptions {
  /** @default an IAM role */
  readonly caller?: Caller;
  readonly idempotencyKey?: string;
}

export interface WebhookOptions {
  readonly headers?: Readonly<Record<string, string>>;
  /** What a repeat is told by. @default a new one */
  readonly id?: string;
  /** Runs the webhook's own `verify` on the headers, which then also gives the id. @default false */
  readonly verify?: boolean;
}

export interface TestResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: unknown;
}

export async function call(
  runtime: Runtime,
  operation: Operation,
  input: unknown,
  { caller = TEST_CALLER, idempotencyKey, correlationId }: CallOptions & { readonly correlationId: string },
): Promise<unknown> {
  const { answer } = await execute(runtime, {
    module: moduleOf(runtime.app, operation),
    operation,
    input: JSON.parse(toJson(input ?? null, `The input of ${operation.name}`)),
    caller,
    idempotencyKey,
    cause: { correlationId, causationId: undefined, hops: 0 },
    deadline: runtime.clock.now() + REQUEST_MS,
  });
  return JSON.parse(answer);
}

export async function postWebhook(
  runtime: Runtime,
  name: string,
  body: unknown,
  options: WebhookOptions,
): Promise<TestResponse> {
  const { clock } = runtime;
  const { headers = {}, id = clock.newId(clock.now()), verify = false } = options;
  const { module, webhook } = findWebhook(runtime.app, name);
  const answer = verify
    ? router(runtime, module)
    : router(
        { ...runtime, secrets: { get: async () => 'unused' } },
        { ...module, webhooks: [{ ...webhook, verify: () => ({ id }) }] },
      );
  return toTestResponse(
    await answer({
      routeKey: `POST /webhooks/${name}`,
      id: undefined,
      headers: lowerCased(headers),
      body: bytesOf(body),
      caller: undefined,
      deadline: clock.now() + REQUEST_MS,
    }),
  );
}

function findWebhook({ modules }: App, name: string): { module: Module; webhook: Webhook } {
  const all = modules.flatMap((module) => module.webhooks.map((webhook) => ({ name: webhook.name, module, webhook })));
  return findNamed('webhook', all, name);
}

function lowerCased(headers: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

function bytesOf(body: unknown): Uint8Array {
  if (body instanceof Uint8Array) return body;
  return Buffer.from(typeof body === 'string' ? body : (JSON.stringify(body) ?? ''));
}

function toTestResponse({ statusCode, headers, body }: HttpResponse): TestResponse {
  return { status: statusCode, headers, body: JSON.parse(body) };
}

export function secretsFrom(values: Readonly<Record<string, string>> = {}): Secrets {
  return {
    async get(name) {
      if (Object.hasOwn(values, name)) return values[name] as string;
      throw new EventspineError(
        'secret_unavailable',
        `The test has no secret "${name}". Add it to the "secrets" option.`,
      );
    },
  };
}
