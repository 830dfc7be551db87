import { EventBridgeClient, PutEventsCommand, type PutEventsResultEntry } from '@aws-sdk/client-eventbridge';
import { ownerOf } from '../model/event.js';
import type { Bus, BusReply } from '../runtime/ports.js';
import { type ClientConfig, TIMEOUTS } from './client-config.js';
import { escapeForWire } from './wire-json.js';

const REFUSED_FOR_GOOD = [
  'AccessDeniedException',
  'InvalidAccountIdException',
  'InvalidArgument',
  'MalformedDetail',
  'NotAuthorizedForDetailTypeException',
  'NotAuthorizedForSourceException',
  'RedactionFailure',
];

export function eventBridgeBus(EventBusName: string, config: ClientConfig = {}): Bus {
  const client = new EventBridgeClient({ ...TIMEOUTS, ...config });
  return {
    async publish(entries) {
      const Entries = entries.map(({ type, envelope }) => ({
        EventBusName,
        Source: ownerOf(type),
        DetailType: type,
        Detail: escapeForWire(envelope),
      }));
      // A 200 can carry failed entries, which the SDK takes for success.
      const reply = await client.send(new PutEventsCommand({ Entries }));
      return entries.map((_, index) => replyOf(reply.Entries?.[index]));
    },
  };
}

function replyOf(entry: PutEventsResultEntry | undefined): BusReply {
  if (entry?.EventId && !entry.ErrorCode) return { kind: 'published' };
  const code = entry?.ErrorCode ?? 'NoAnswer';
  return {
    kind: REFUSED_FOR_GOOD.includes(code) ? 'refused' : 'retry',
    reason: `${code} ${entry?.ErrorMessage ?? ''}`,
  };
}
