import { Command } from 'commander';
import { printableLines } from '../local/printable.js';
import { EventspineError } from '../model/errors.js';
import { checkCommand } from './check.js';
import { consoleCommand } from './console.js';
import { costCommand } from './cost.js';
import { backfillCommand, retireCommand } from './cursors.js';
import { deadCommand } from './dead.js';
import { devCommand } from './dev.js';
import { emitCommand } from './emit.js';
import { exportCommand } from './export.js';
import { generateCommand } from './generate.js';
import { initCommand } from './init.js';
import { doctorCommand, traceCommand } from './inspect.js';
import { eventsCommand, historyCommand, searchCommand, showCommand } from './look-up.js';
import { ownPackage } from './own-package.js';
import { pauseCommand, resumeCommand } from './pause.js';
import { reindexCommand } from './reindex.js';
import { runsCommand } from './runs.js';
import { statusCommand } from './status.js';

/** Runs the command line. An error meant for the user is one message and exit code 1; any other is a bug, and is thrown. */
export async function run(argv: readonly string[]): Promise<void> {
  const program = new Command('eventspine')
    .description('Modules that react to each other through events, on serverless AWS')
    .version(ownPackage.version)
    .addCommand(initCommand())
    .addCommand(devCommand())
    .addCommand(emitCommand())
    .addCommand(generateCommand())
    .addCommand(checkCommand())
    .addCommand(exportCommand())
    .addCommand(costCommand())
    .addCommand(consoleCommand())
    .addCommand(statusCommand())
    .addCommand(deadCommand())
    .addCommand(runsCommand())
    .addCommand(traceCommand())
    .addCommand(searchCommand())
    .addCommand(showCommand())
    .addCommand(historyCommand())
    .addCommand(eventsCommand())
    .addCommand(pauseCommand())
    .addCommand(resumeCommand())
    .addCommand(backfillCommand())
    .addCommand(retireCommand())
    .addCommand(reindexCommand())
    .addCommand(doctorCommand());
  try {
    await program.parseAsync(argv);
  } catch (error) {
    if (!(error instanceof EventspineError)) throw error;
    console.error(printableLines(error.message));
    process.exitCode = 1;
  }
}
