import { format, parse, relative } from 'node:path';
import { Command } from 'commander';
import { checkApp, type Verdict } from '../contracts/check.js';
import type { Finding } from '../contracts/findings.js';
import { snapshotOf } from '../contracts/snapshot.js';
import { readSnapshot, writeOutput } from '../contracts/snapshot-file.js';
import { findEntry } from '../local/load-app.js';
import { EventspineError } from '../model/errors.js';
import { loadQuietly } from './export.js';
import { counted, print, printJson } from './terminal.js';

interface CheckOptions {
  readonly entry?: string;
  readonly snapshot?: string;
  readonly update?: boolean;
  readonly json?: boolean;
}

export function checkCommand(): Command {
  return new Command('check')
    .description('fail on a change that breaks subscribers, callers or stored items')
    .option('--update', 'accept the app as it is, and write the snapshot')
    .option('--snapshot <file>', 'what to compare with; app.contracts.json for an entry app.ts')
    .option('--json', 'print JSON')
    .option('--entry <file>', 'the file whose default export is the app')
    .action(check);
}

async function check({ entry = findEntry('.'), snapshot, update = false, json }: CheckOptions): Promise<void> {
  const file = snapshot ?? relative('.', format({ ...parse(entry), base: '', ext: '.contracts.json' }));
  const app = await loadQuietly(entry);
  const before = readSnapshot(file);
  if (!before && !update) {
    throw new EventspineError(
      'snapshot_not_found',
      `There is no snapshot at ${file}. Write it with "eventspine check --update", and commit it.`,
    );
  }
  const verdict = checkApp(app, before ?? snapshotOf(app));
  const updated = update && (!before || verdict.status !== 'current');
  if (updated) writeOutput(file, JSON.stringify(snapshotOf(app), null, 2));
  if (verdict.status === 'breaking' && !update) process.exitCode = 1;
  if (json) printJson({ snapshot: file, updated, ...verdict });
  else print([...verdict.findings.flatMap(linesOf), summaryOf(verdict, file, updated)]);
}

function linesOf({ level, message, affects, fix }: Finding): string[] {
  return [`${level}: ${message}`, `  Affects: ${affects.join(', ')}`, `  Fix: ${fix}`, ''];
}

function summaryOf({ status, findings }: Verdict, file: string, updated: boolean): string {
  const breaks = counted(findings.filter(({ level }) => level === 'break').length, 'breaking change');
  if (updated) return `Wrote ${file}${status === 'breaking' ? `, accepting ${breaks}` : ''}. Commit it.`;
  if (status === 'breaking') return `${breaks} since ${file}. To go ahead all the same, run: eventspine check --update`;
  const but = findings.some(({ code }) => code === 'unchecked') ? ', as far as it could be checked' : '';
  if (status === 'current') return `The app matches ${file}${but}.`;
  return `Nothing breaks${but}. ${file} is behind, and does not guard what is new. Run: eventspine check --update`;
}
