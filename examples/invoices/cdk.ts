import { join } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Bucket, HttpMethods } from 'aws-cdk-lib/aws-s3';
import { EventSpine } from 'eventspine/cdk';
import invoices from './app.js';

const STAND_INS = 'http://127.0.0.1:4020';
const { PAGE_ORIGIN = STAND_INS, READER_URL = STAND_INS, BANK_URL = STAND_INS } = process.env;
const { JWT_ISSUER = 'https://login.example.com', JWT_AUDIENCE = 'invoices' } = process.env;

const stack = new Stack(new App(), 'Invoices');
const files = new Bucket(stack, 'Files', {
  enforceSSL: true,
  cors: [{ allowedOrigins: [PAGE_ORIGIN], allowedMethods: [HttpMethods.PUT], allowedHeaders: ['content-type'] }],
  lifecycleRules: [{ expiration: Duration.days(90) }],
});

const payables = new EventSpine(stack, 'Invoices', {
  app: invoices,
  entry: join(import.meta.dirname, 'app.ts'),
  jwt: { issuer: JWT_ISSUER, audience: [JWT_AUDIENCE] },
  cors: { origins: [PAGE_ORIGIN] },
  functionDefaults: { environment: { FILES_BUCKET: files.bucketName, READER_URL, BANK_URL } },
}).system('payables');

// A presigned URL has the rights of the function that signed it.
if (payables.apiFunction) files.grantPut(payables.apiFunction, 'uploads/*');
files.grantRead(payables.subscription('Import').function);
files.grantPut(payables.subscription('Import').function, 'parts/*');
