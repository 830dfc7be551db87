import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { messageOf } from '../model/errors.js';
import { routeChanges } from './banner.js';
import type { LocalStack } from './local-stack.js';
import { printable, printableLines } from './printable.js';
import { runProgram } from './run-program.js';
import { readCdkApp } from './synth.js';
import type { Sources } from './watch.js';

export interface ReloadOptions {
  /** The folder that holds cdk.json. */
  readonly directory: string;
  /** Node's arguments for `eventspine generate`, which runs the user's code and so gets a process of its own. */
  readonly generate: readonly string[];
  readonly signal: AbortSignal;
  readonly print: (text: string) => void;
}

/** Reloads after each burst of saves, one reload at a time, until the signal. */
export async function reloadOnSave(stack: LocalStack, sources: Sources, options: ReloadOptions): Promise<void> {
  const { directory, signal, print } = options;
  // Kept after a failure, whose cure may be in another file.
  const ungenerated = new Set<string>();

  async function generate(): Promise<void> {
    const files = [...ungenerated].filter((file) => existsSync(file));
    if (files.length === 0) return;
    const failure = await runProgram(process.execPath, [...options.generate, ...files], { cwd: directory }, signal);
    if (failure !== undefined) throw new Error(failure.trim());
    for (const file of files) sources.accept(`${file}.ts`);
    ungenerated.clear();
  }

  for (let changed = await sources.next(signal); changed[0]; changed = await sources.next(signal)) {
    const others = changed.length > 1 ? ` and ${changed.length - 1} more` : '';
    print(printable(`Reloading: ${relative(directory, changed[0])}${others} changed.`));
    // Whoever has run generate by hand, perhaps with --entry, needs no more tries.
    for (const file of changed)
      if (file.endsWith('.subscriptions.ts')) ungenerated.delete(file.slice(0, -'.ts'.length));
    for (const file of changed) if (file.endsWith('.subscriptions')) ungenerated.add(file);
    const [start, { routes }] = [performance.now(), stack.deployment];
    try {
      await generate();
      await stack.reload(readCdkApp(directory));
      const seconds = ((performance.now() - start) / 1000).toFixed(1);
      print([`Reloaded in ${seconds} s.`, ...routeChanges(routes, stack.deployment.routes)].map(printable).join('\n'));
    } catch (error) {
      if (signal.aborted) return;
      print(
        printableLines(`${messageOf(error)}\n\nNot reloaded: the old code is still running. Save a fix to try again.`),
      );
    }
  }
}
