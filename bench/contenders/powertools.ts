// Powertools' idempotency around a hand-written outbox transaction. It keeps its records in a table of their own.
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
import type { APIGatewayProxyEventV2, SQSEvent } from 'aws-lambda';
import type { Invoke } from '../handlers.js';
import { CONTEXT } from '../inputs.js';
import { commit, decideCommand, decideShipment, type Incoming, type Store } from './by-hand.js';

export function powertoolsApi(store: Store, tableName: string): Invoke<APIGatewayProxyEventV2> {
  const persistenceStore = new DynamoDBPersistenceLayer({ tableName, awsSdkV3Client: store.client });
  const config = new IdempotencyConfig({
    eventKeyJmesPath: 'headers."idempotency-key"',
    payloadValidationJmesPath: 'body',
  });
  const handle = makeIdempotent(
    async ({ routeKey, body }: APIGatewayProxyEventV2) => {
      const { actions, answer } = await decideCommand(store, routeKey, body);
      await commit(store, actions);
      return answer;
    },
    { persistenceStore, config },
  );
  return async (event) => {
    config.registerLambdaContext(CONTEXT);
    await handle(event);
  };
}

export function powertoolsSubscriber(store: Store, tableName: string): Invoke<SQSEvent> {
  const persistenceStore = new DynamoDBPersistenceLayer({ tableName, awsSdkV3Client: store.client });
  const config = new IdempotencyConfig({ eventKeyJmesPath: 'id' });
  const deliver = makeIdempotent((incoming: Incoming) => commit(store, decideShipment(store, incoming).actions), {
    persistenceStore,
    config,
  });
  return async ({ Records }) => {
    config.registerLambdaContext(CONTEXT);
    await Promise.all(Records.map(({ body }) => deliver(JSON.parse(body))));
  };
}
