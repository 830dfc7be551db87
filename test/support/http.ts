import { once } from 'node:events';
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';

type Headers = Record<string, string>;

export interface HttpReply {
  status: number | undefined;
  headers: IncomingHttpHeaders;
  /** Parsed if it is JSON, and text otherwise. */
  body: ReturnType<typeof JSON.parse>;
}

export interface HttpClient {
  send(method: string, path: string, headers?: Headers, body?: string | Uint8Array): Promise<HttpReply>;
  get(path: string, headers?: Headers): Promise<HttpReply>;
  /** Text and bytes go as they are, and anything else as JSON. `send` adds no content type. */
  post(path: string, body?: unknown, headers?: Headers): Promise<HttpReply>;
}

/** Unlike fetch, it sends the path and headers exactly as given. Header names come back in lower case. */
export function httpClient(url: string): HttpClient {
  const base = new URL(url).pathname.replace(/\/$/, '');
  async function send(method: string, path: string, headers: Headers = {}, body?: string | Uint8Array) {
    // An answer may come while the body is still being sent, so no later request shares this connection.
    const agent = new Agent({ keepAlive: true });
    const sent = request(url, { method, path: base + path, headers, agent }).end(body);
    sent.on('error', () => {});
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const raw = await text(response).finally(() => agent.destroy());
    const isJson = raw !== '' && /json/.test(response.headers['content-type'] ?? '');
    return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(raw) : raw };
  }
  return {
    send,
    get: (path: string, headers?: Headers) => send('GET', path, headers),
    post(path, body, headers) {
      const raw = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
      return send('POST', path, { 'content-type': 'application/json', ...headers }, raw);
    },
  };
}
