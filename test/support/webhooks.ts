import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { sign } from '@octokit/webhooks-methods';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';

const seconds = (time: Date) => Math.floor(time.getTime() / 1000);

export const whsec = (seed: string) => `whsec_${Buffer.from(seed.padEnd(24, '.')).toString('base64')}`;

/** The headers that each sender's own library makes. */
export const signed = {
  standard: (secret: string, body: string, time = new Date(), id: string = randomUUID()) => ({
    'webhook-id': id,
    'webhook-timestamp': String(seconds(time)),
    'webhook-signature': new Webhook(secret).sign(id, time, body),
  }),
  stripe: (secret: string, payload: string, time = new Date()) => ({
    'stripe-signature': Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp: seconds(time) }),
  }),
  github: async (secret: string, body: string) => ({
    'x-hub-signature-256': await sign(secret, body),
    'x-github-delivery': randomUUID(),
  }),
};

export interface Received {
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string;
}

/** A server that keeps what it is sent. */
export async function startReceiver(
  answer: (request: Received, response: ServerResponse) => unknown = (_, it) => it.end(),
) {
  const received: Received[] = [];
  const server = createServer(async (request, response) => {
    const got = { path: request.url ?? '', headers: request.headers as Received['headers'], body: await text(request) };
    received.push(got);
    answer(got, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    received,
    stop() {
      server.close().closeAllConnections();
    },
  };
}
