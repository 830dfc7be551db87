import { App, Stack } from 'aws-cdk-lib';
import { EventSpine } from 'eventspine/cdk';
import processes from './processes.js';

new EventSpine(new Stack(new App(), 'Processes'), 'Processes', { app: processes, entry: 'bench/apps/processes.ts' });
