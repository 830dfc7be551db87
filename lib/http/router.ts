import { ANONYMOUS } from '../model/caller.js';
import { messageOf } from '../model/errors.js';
import type { Module } from '../model/module.js';
import { leftOut } from '../model/optional-code.js';
import { parametersOf } from '../model/parameters.js';
import { type Route, routesByKey } from '../model/routes.js';
import { isVerdict } from '../model/verdicts.js';
import { execute } from '../runtime/commands/request.js';
import type { SpanSpec } from '../runtime/ports.js';
import { traced } from '../runtime/support/spans.js';
import { readInput } from './body.js';
import { correlationIdOf, idempotencyKeyOf } from './headers.js';
import { type ApiRuntime, type HttpRequest, type HttpResponse, jsonResponse } from './messages.js';
import { Problem, problemResponse, toProblem } from './problems.js';
import { answerQuery, answerRead } from './reads.js';
import { answerRunRoute } from './runs.js';
import { receiveWebhook } from './webhooks/receive.js';

/** See optional-code.ts. */
declare const EVENTSPINE_WITHOUT_WORKFLOWS: true | undefined;

/** Answers a module's routes. It never throws. */
export function router(runtime: ApiRuntime, module: Module): (request: HttpRequest) => Promise<HttpResponse> {
  const routes = routesByKey(module);
  const { clock, telemetry } = runtime;
  // This converts a schema and keeps the result, so that no request has to wait for it.
  for (const route of routes.values()) if (route.kind === 'query') parametersOf(route.query);

  const answer = async (route: Route, request: HttpRequest, correlationId: string): Promise<HttpResponse> => {
    if (route.kind === 'webhook') return receiveWebhook(runtime, module, route.webhook, request, correlationId);
    const { exposure } = route;
    const caller = exposure.auth === 'public' ? ANONYMOUS : request.caller;
    // The code and the route's authorizer can disagree for a moment during a deploy.
    if (caller?.kind !== exposure.auth) {
      throw new Problem(
        401,
        'unauthenticated',
        `This route needs ${exposure.auth === 'jwt' ? 'a token with "iss" and "sub"' : 'a signed request'}.`,
      );
    }
    if (route.kind === 'query') return jsonResponse(200, await answerQuery(runtime, module, route, request, caller));
    if ('workflow' in route)
      return typeof EVENTSPINE_WITHOUT_WORKFLOWS === 'undefined'
        ? answerRunRoute(runtime, module, route, request, caller, correlationId)
        : leftOut('workflows');
    if (route.kind !== 'operation')
      return jsonResponse(200, JSON.stringify(await answerRead(runtime, module, route, request, caller)));
    const reply = await execute(runtime, {
      module,
      operation: route.operation,
      exposure,
      input: readInput(request.body, request.headers['content-encoding']),
      caller,
      cause: { correlationId, causationId: undefined, hops: 0 },
      deadline: request.deadline,
      idempotencyKey: idempotencyKeyOf(request),
    });
    return jsonResponse(200, reply.answer, { 'correlation-id': reply.correlationId });
  };

  const respond = async (request: HttpRequest): Promise<HttpResponse> => {
    const correlationId = correlationIdOf(request) ?? clock.newId(clock.now());
    const route = routes.get(request.routeKey);
    try {
      if (!route) throw new Problem(404, 'route_not_found', `${module.name} has no route ${request.routeKey}.`);
      return await answer(route, request, correlationId);
    } catch (error) {
      const problem = toProblem(error, runtime.clock.now());
      if (problem.status >= 500) {
        telemetry.log('error', `${request.routeKey} failed: ${messageOf(error)}`, { correlationId, error });
        telemetry.metric('ServerErrors', module.storedAs, 1);
      }
      if (isVerdict(error) && error.verdict === 'retry_later')
        telemetry.log('info', `${request.routeKey} asked for a later try: ${error.message}`, { correlationId });
      if (route && isUndeclaredRejection(route, error, problem)) {
        const message = `${route.name} refused with "${problem.code}", which its OpenAPI document lacks. Add it to "rejects".`;
        telemetry.log('warn', message, { correlationId });
      }
      return problemResponse(problem, correlationId);
    }
  };
  return (request) =>
    traced(
      runtime.tracing,
      () => requestSpan(request),
      () => respond(request),
      describeResponse,
    );
}

function requestSpan({ routeKey, headers }: HttpRequest): SpanSpec {
  const [method, route] = routeKey.split(' ');
  return {
    name: routeKey,
    kind: 'server',
    parent: headers.traceparent,
    attributes: { 'http.request.method': method, 'http.route': route },
  };
}

function describeResponse({ statusCode }: HttpResponse): SpanSpec['attributes'] {
  return { 'http.response.status_code': statusCode, 'error.type': statusCode >= 500 ? String(statusCode) : undefined };
}

function isUndeclaredRejection(route: Route, error: unknown, { status, code }: Problem): boolean {
  const target = route.kind === 'query' ? route.query : route.kind === 'operation' ? route.operation : undefined;
  return isVerdict(error) && status === 422 && target?.rejects?.includes(code) === false;
}
