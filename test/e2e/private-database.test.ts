import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { dynamoDbLocalHome, JAR } from '../../lib/local/dynamodb-fetch.js';
import { startDynamoDbLocal } from '../../lib/local/dynamodb-local.js';
import { freeUrl } from '../../lib/local/listen.js';
import { answers, connectDynamoDb, type DynamoDbServices } from '../../lib/local/services/dynamodb.js';
import { tempDir } from '../support/dev-process.js';
import { eventually } from '../support/eventually.js';

const TableName = 'orders';
const Item = { pk: { S: 'order-1' } };

/** Writes a folder with `-sharedDb` and ends without warning, as `dev` did when it made such folders. */
async function writeShared(path: string) {
  const [home, endpoint] = [await dynamoDbLocalHome(console.error), await freeUrl()];
  const java = spawn(
    'java',
    [
      ...['-XX:TieredStopAtLevel=1', `-Djava.library.path=${join(home, 'DynamoDBLocal_lib')}`, '-jar', join(home, JAR)],
      ...['-port', new URL(endpoint).port, '-sharedDb', '-disableTelemetry', '-dbPath', path],
    ],
    { cwd: path, stdio: 'ignore' },
  );
  onTestFinished(() => void java.kill('SIGKILL'));
  await eventually(async () => expect(await answers(endpoint)).toBe(true));
  const services = connectDynamoDb(endpoint);
  await services.dynamodb('CreateTable', {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
    KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
    StreamSpecification: { StreamEnabled: true, StreamViewType: 'NEW_IMAGE' },
  });
  await services.dynamodb('PutItem', { TableName, Item });
  const written = await contentsOf(services);
  java.kill('SIGKILL');
  await once(java, 'close');
  return written;
}

async function contentsOf({ dynamodb, streams }: DynamoDbServices) {
  const StreamArn = (await dynamodb('DescribeTable', { TableName })).body.Table.LatestStreamArn;
  const [{ ShardId }] = (await streams('DescribeStream', { StreamArn })).body.StreamDescription.Shards;
  const iterator = await streams('GetShardIterator', { StreamArn, ShardId, ShardIteratorType: 'TRIM_HORIZON' });
  const { Records } = (await streams('GetRecords', iterator.body)).body;
  return { StreamArn, Records, items: (await dynamodb('Scan', { TableName })).body.Items };
}

it("opens a shared database with its items and stream, and shows it only to the folder's key", async () => {
  const path = tempDir();
  const written = await writeShared(path);
  expect(written).toMatchObject({ items: [Item], Records: [{ dynamodb: { NewImage: Item } }] });

  const { endpoint, accessKeyId, stop } = await startDynamoDbLocal({ path });
  onTestFinished(stop);
  expect(await contentsOf(connectDynamoDb(endpoint, accessKeyId))).toEqual(written);
  const { dynamodb, streams } = connectDynamoDb(endpoint, 'local');
  expect((await dynamodb('ListTables', {})).body.TableNames).toEqual([]);
  expect((await dynamodb('Scan', { TableName })).status).toBe(400);
  expect((await streams('ListStreams', {})).body.Streams).toEqual([]);
});
