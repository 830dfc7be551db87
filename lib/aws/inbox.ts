import type { SQSClient } from '@aws-sdk/client-sqs';
import type { Inbox } from '../runtime/ports.js';
import type { ClientConfig } from './client-config.js';

export function sqsInbox(QueueUrl: string, visibilityMs: number, config?: ClientConfig): Inbox {
  let client: SQSClient | undefined;
  return {
    visibilityMs,
    async release({ receipt }, seconds) {
      // Loaded late, because only a failure needs it.
      const { setVisibility, sqsClient } = await import('./sqs.js');
      client ??= sqsClient(config);
      await setVisibility(client, { QueueUrl, ReceiptHandle: receipt, VisibilityTimeout: seconds });
    },
  };
}
