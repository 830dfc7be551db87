import { ChangeMessageVisibilityCommand, SQSClient } from '@aws-sdk/client-sqs';
import type { Inbox } from '../runtime/ports.js';
import { type ClientConfig, TIMEOUTS } from './client-config.js';

export function sqsClient(config: ClientConfig = {}): SQSClient {
  // By default the SDK sends to the host in the queue's URL, past any configured endpoint.
  return new SQSClient({ ...TIMEOUTS, useQueueUrlAsEndpoint: false, ...config });
}

export function sqsInbox(QueueUrl: string, visibilityMs: number, config?: ClientConfig): Inbox {
  const client = sqsClient(config);
  return {
    visibilityMs,
    async release({ receipt }, seconds) {
      await client.send(
        new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle: receipt, VisibilityTimeout: seconds }),
      );
    },
  };
}
