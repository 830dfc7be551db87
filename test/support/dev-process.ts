import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { CLI } from './cli.js';
import { eventually } from './eventually.js';
import { httpClient } from './http.js';

export interface DevProcessOptions {
  /** The folder with cdk.json. By default the repository, which runs the example. */
  readonly cwd?: string;
  readonly dataDir?: string;
  /** They follow `--port 0 --data DIR`, and so override them. */
  readonly args?: string[];
  readonly env?: Record<string, string>;
  /** Off by default, so that editing the repository does not disturb a test. */
  readonly watch?: boolean;
}

const root = resolve(import.meta.dirname, '../..');

/** A folder that is removed when the test ends. */
export function tempDir() {
  const folder = mkdtempSync(join(tmpdir(), 'eventspine-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Runs the real command in a process group of its own, as a shell would. It is ended with the test that calls this. */
export function spawnDev({ cwd = root, dataDir = tempDir(), args = [], env, watch }: DevProcessOptions = {}) {
  const command = [...CLI, 'dev', '--port', '0', '--data', dataDir, ...(watch ? [] : ['--no-watch']), ...args];
  const child = spawn(process.execPath, command, { cwd, env: { ...process.env, ...env }, detached: true });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));
  const hasEnded = () => child.exitCode !== null || child.signalCode !== null;

  /** Signals the whole group. The default is Ctrl-C. */
  function stop(signal: NodeJS.Signals = 'SIGINT') {
    if (child.pid && !hasEnded()) process.kill(-child.pid, signal);
    return exited;
  }
  onTestFinished(async () => void (await stop('SIGKILL')));

  /** Waits for dev.json, and for the banner, since a run that was killed leaves its file behind. */
  async function ready() {
    await eventually(() => {
      if (!hasEnded() && !output.stdout.includes('Ctrl-C')) throw new Error(`Not ready:\n${output.stdout}`);
    });
    if (hasEnded()) throw new Error(`eventspine dev ended:\n${(await exited).stderr}`);
    const dev: { url: string; awsEndpoint: string } = JSON.parse(readFileSync(join(dataDir, 'dev.json'), 'utf8'));
    return { ...dev, ...httpClient(dev.url) };
  }

  return { pid: child.pid, dataDir, output, exited, ready, stop };
}
