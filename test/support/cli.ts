import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const tsx = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

/** The arguments with which Node runs the command line from its source. */
export const CLI = ['--import', tsx, resolve(import.meta.dirname, '../../bin/eventspine.ts')];

interface CliOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  readonly stdin?: string;
}

export function runCli(args: string[], { cwd, env, stdin = '' }: CliOptions = {}) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((done) => {
    const options = { cwd, env: { ...process.env, ...env } };
    execFile(process.execPath, [...CLI, ...args], options, (error, stdout, stderr) =>
      done({ code: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
    ).stdin?.end(stdin);
  });
}
