import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { EventspineError, messageOf } from '../model/errors.js';
import { emit } from '../operator/emit.js';
import { eventNamesOf } from '../operator/names.js';
import { hasTenants } from '../operator/tenants.js';
import { tenantOption } from './arguments.js';
import { connect } from './operator-command.js';
import { print, printJson, tell } from './terminal.js';

interface EmitOptions {
  readonly data: string;
  readonly subject?: string;
  readonly tenant?: string;
  readonly dir?: string;
  readonly json?: boolean;
}

export function emitCommand(): Command {
  return new Command('emit')
    .description('under eventspine dev, send an event in place of another team or of AWS')
    .argument('<event>', 'the name of an event, or of an inbound rule')
    .requiredOption('--data <json>', "its data, or @FILE. For an inbound rule, EventBridge's whole event")
    .option('--subject <subject>', '<Aggregate>/<id>; events with one subject have an order')
    .addOption(tenantOption('the tenant whose event it is'))
    .option('--dir <dir>', "the folder of a running eventspine dev (default: the project's .eventspine)")
    .option('--json', 'print JSON')
    .action(async (name: string, { data, subject, tenant, dir, json }: EmitOptions) => {
      const parsed = readData(data);
      const app = await connect(dir === undefined ? {} : { data: dir });
      const emitted = await emit(app, name, parsed, subject, tenant);
      if (tenant === undefined && hasTenants(app) && eventNamesOf(app).includes(name))
        tell("It has no tenant, so a delivery that touches a tenant's data will be dead. Give one with --tenant.");
      if (json) printJson(emitted);
      else print([`Sent ${emitted.eventId} to ${emitted.subscriptions.join(', ') || 'no subscription'}.`]);
    });
}

function readData(given: string): unknown {
  try {
    return JSON.parse(given.startsWith('@') ? new TextDecoder().decode(readFileSync(given.slice(1))) : given);
  } catch (error) {
    throw new EventspineError(
      'invalid_arguments',
      `--data must be JSON, or @ and the name of a JSON file. ${messageOf(error)}`,
    );
  }
}
