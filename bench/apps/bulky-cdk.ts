import { App, Stack } from 'aws-cdk-lib';
import { EventSpine } from 'eventspine/cdk';
import bulky from './bulky.js';

new EventSpine(new Stack(new App(), 'Bulky'), 'Bulky', { app: bulky, entry: 'bench/apps/bulky.ts' });
