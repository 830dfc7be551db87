import { App, Stack } from 'aws-cdk-lib';
import { EventSpine } from 'eventspine/cdk';
import app from './src/app.js';

const stack = new Stack(new App(), 'my-app');
new EventSpine(stack, 'App', { app, entry: 'src/app.ts' });
