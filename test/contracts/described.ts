import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { expect } from 'vitest';
import { openApiOf } from '../../lib/contracts/openapi.js';
import type { App } from '../../lib/model/app.js';
import type { HttpReply } from '../support/http.js';

export const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** Asserts that a reply has this status, and the type, headers, body and code that the app's OpenAPI gives for it. */
export function describedBy(app: App) {
  const { paths, components } = asJson(openApiOf(app, '1').document);
  const ajv = formats.default(new Ajv2020({ strict: false }));
  return (route: string, status: number, reply: HttpReply) => {
    const [method = '', path = ''] = route.split(' ');
    expect(reply.status, route).toBe(status);
    const { content, description, headers = {} } = paths[path][method.toLowerCase()].responses[status];
    const { schema } = content[reply.headers['content-type']?.split(';')[0] ?? ''];
    // Closed here, so that a field which the document leaves out fails too.
    ajv.validate({ ...schema, components, unevaluatedProperties: false }, reply.body);
    expect(ajv.errors ?? [], route).toEqual([]);
    for (const name of Object.keys(headers)) {
      if (headers[name].required) expect(reply.headers).toHaveProperty(name.toLowerCase());
    }
    if (reply.body.code && status !== 422) expect(description.split(', ')).toContain(reply.body.code);
  };
}
