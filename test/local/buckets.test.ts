import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { expect, onTestFinished, test } from 'vitest';
import { clientConfig } from '../../lib/local/offline.js';
import { withCors } from '../../lib/local/services/bucket-cors.js';
import { startEndpoint } from '../../lib/local/services/endpoint.js';
import { keepingObjects } from '../../lib/local/services/kept-objects.js';
import { s3Service } from '../../lib/local/services/s3.js';
import { startSqs } from '../../lib/local/services/sqs.js';
import { tempDir } from '../support/dev-process.js';

const Bucket = 'files';
const rule = { AllowedOrigins: ['https://*.example.com'], AllowedMethods: ['PUT'], AllowedHeaders: ['Content-Type'] };

async function start(folder: string) {
  const endpoint = await startEndpoint(() => service);
  const emulator = await startSqs(endpoint.url);
  const buckets = withCors(keepingObjects(emulator.send, folder), () => new Map([[Bucket, [rule]]]));
  const service = s3Service(buckets, join(folder, '.payloads'));
  const s3 = new S3Client(clientConfig(endpoint.url));
  onTestFinished(async () => void (await Promise.all([endpoint.stop(), emulator.stop()])));
  await s3.send(new CreateBucketCommand({ Bucket }));
  async function read(Key: string) {
    const { Body, ContentType, Metadata } = await s3.send(new GetObjectCommand({ Bucket, Key }));
    return [await Body.transformToString(), ContentType, Metadata];
  }
  return { s3, read };
}

test('objects outlive a restart, and deleted ones stay deleted', async () => {
  const [folder, Key] = [tempDir(), 'a b/ü+?%.csv'];
  const { s3 } = await start(folder);
  for (const Key of ['one', 'two']) await s3.send(new PutObjectCommand({ Bucket, Key, Body: 'x' }));
  const Body = Readable.from([Buffer.from('a,b')]);
  await s3.send(
    new PutObjectCommand({ Bucket, Key, Body, ContentLength: 3, ContentType: 'text/csv', Metadata: { by: 'me' } }),
  );
  await s3.send(new DeleteObjectCommand({ Bucket, Key: 'one' }));
  await s3.send(new DeleteObjectsCommand({ Bucket, Delete: { Objects: [{ Key: 'two' }] } }));

  const next = await start(folder);
  expect((await next.s3.send(new ListObjectsV2Command({ Bucket }))).Contents.map(({ Key }) => Key)).toEqual([Key]);
  expect(await next.read(Key)).toEqual(['a,b', 'text/csv', { by: 'me' }]);
});

test('an object opens as it was first stored in a data folder', async () => {
  const folder = tempDir();
  mkdirSync(join(folder, Bucket));
  writeFileSync(
    join(folder, Bucket, 'any.json'),
    '{"url":"/files/a%20b","headers":{"content-type":"text/csv"},"base64":"YSxi"}',
  );
  expect(await (await start(folder)).read('a b')).toEqual(['a,b', 'text/csv', {}]);
});

test("a page may use a presigned URL as the bucket's CORS rules allow", async () => {
  const { s3, read } = await start(tempDir());
  const url = await getSignedUrl(s3, new PutObjectCommand({ Bucket, Key: 'a' }));
  const origin = 'https://app.example.com';
  async function preflight(origin: string, method: string, header: string) {
    const headers = { origin, 'access-control-request-method': method, 'access-control-request-headers': header };
    const response = await fetch(url, { method: 'OPTIONS', headers });
    return [response.status, response.headers.get('access-control-allow-origin')];
  }
  expect(await preflight(origin, 'PUT', 'content-type')).toEqual([200, origin]);
  expect(await preflight('https://example.org', 'PUT', 'content-type')).toEqual([403, null]);
  expect(await preflight(origin, 'DELETE', 'content-type')).toEqual([403, null]);
  expect(await preflight(origin, 'PUT', 'authorization')).toEqual([403, null]);

  const put = await fetch(url, { method: 'PUT', headers: { origin, 'content-type': 'text/csv' }, body: 'a,b' });
  expect([put.status, put.headers.get('access-control-allow-origin')]).toEqual([200, origin]);
  expect(await read('a')).toEqual(['a,b', 'text/csv', {}]);
  expect(await (await fetch(url, { method: 'POST' })).json()).toMatchObject({ __type: 'UnknownOperationException' });
});
