import type { DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';

export type ClientConfig = Pick<DynamoDBClientConfig, 'endpoint' | 'region' | 'credentials' | 'profile'>;

/** The SDK would wait minutes on a silent socket, and without the last flag its timeout only warns. */
export const TIMEOUTS = {
  requestHandler: { connectionTimeout: 2000, requestTimeout: 4000, throwOnRequestTimeout: true },
} as const;
