import type { APIGatewayProxyEventV2 } from 'aws-lambda';
import { commandStore } from '../lib/aws/command-store.js';
import { runtimeFromSettings } from '../lib/aws/runtime.js';
import { setting } from '../lib/aws/settings.js';
import type { HttpResponse } from '../lib/http/messages.js';
import { router } from '../lib/http/router.js';
import { type App, findNamed } from '../lib/model/app.js';
import type { Caller } from '../lib/model/caller.js';
import { type Handler, lambda } from './lambda.js';

/** The share of its time in which a request may send commits. The last one may then take seconds to time out. */
const COMMIT_SHARE = 0.4;

interface Authorizer {
  readonly iam?: { readonly userArn?: string };
  readonly jwt?: { readonly claims?: Readonly<Record<string, string | undefined>> };
}

type ApiEvent = APIGatewayProxyEventV2 & { readonly requestContext: { readonly authorizer?: Authorizer } };

export function createHandler(app: App): Handler<ApiEvent, HttpResponse> {
  const runtime = runtimeFromSettings(app, commandStore);
  const answer = router(runtime, findNamed('module', app.modules, setting('EVENTSPINE_MODULE')));
  return lambda(runtime.telemetry, (event, deadline) =>
    answer({
      routeKey: event.routeKey,
      id: event.pathParameters?.id,
      query: event.queryStringParameters,
      headers: event.headers ?? {},
      body: Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'),
      caller: callerOf(event.requestContext.authorizer),
      deadline: Date.now() + (deadline - Date.now()) * COMMIT_SHARE,
    }),
  );
}

function callerOf(authorizer: Authorizer | undefined): Caller | undefined {
  const claims = authorizer?.jwt?.claims;
  if (claims) return claims.sub && claims.iss ? { kind: 'jwt', id: claims.sub, issuer: claims.iss, claims } : undefined;
  const arn = authorizer?.iam?.userArn;
  // A role's session name differs between calls, and a retry must find its own idempotency key.
  return arn
    ? { kind: 'iam', id: arn.replace(/:sts::(\d+):assumed-role\/([^/]+)\/.*$/, ':iam::$1:role/$2') }
    : undefined;
}
