import { join } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Runtime } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { EventSpine } from 'eventspine/cdk';
import rentals from './app.js';

const stack = new Stack(new App(), 'Rentals');
const spine = new EventSpine(stack, 'Rentals', {
  app: rentals,
  entry: join(import.meta.dirname, 'app.ts'),
  jwt: { issuer: 'https://login.example.com', audience: ['rentals'] },
});

const depot = new NodejsFunction(stack, 'Depot', {
  entry: join(import.meta.dirname, 'depot.ts'),
  runtime: Runtime.NODEJS_24_X,
  timeout: Duration.seconds(15),
  bundling: { bundleAwsSDK: true },
});
spine.system('rentals').grantDispatch(depot);

const scans = new Queue(stack, 'Scans', {
  visibilityTimeout: Duration.seconds(90),
  deadLetterQueue: { queue: new Queue(stack, 'FailedScans'), maxReceiveCount: 5 },
});
depot.addEventSource(new SqsEventSource(scans, { batchSize: 1 }));
