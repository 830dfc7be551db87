import { App, Stack } from 'aws-cdk-lib';
import { EventSpine } from 'eventspine/cdk';
import app from './app.js';

new EventSpine(new Stack(new App(), 'Notes'), 'Notes', { app, entry: 'app.ts' });
