import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Cleanup } from './cleanup.js';
import { lockDataDir, tableSuffixOf, writeJson } from './data-dir.js';
import { type Deployment, deploy } from './deployment.js';
import { requireJava } from './dynamodb-local.js';
import { type ServerOptions, type Servers, startServers } from './servers.js';
import { secretsOf } from './services/secrets.js';
import { type CdkApp, synthesise } from './synth.js';
import { LocalTemplate } from './template.js';

export interface LocalStackOptions extends ServerOptions {
  readonly app: CdkApp;
  /** Takes the place of the sweep's five minutes. @default 10 seconds */
  readonly sweepGraceMs?: number;
  /** Gives up a start that is under way. */
  readonly signal?: AbortSignal;
}

export interface LocalStack {
  readonly servers: Servers;
  readonly template: LocalTemplate;
  readonly deployment: Deployment;
  stop(): Promise<void>;
}

/** Synthesises a CDK app and runs its template on this machine. `dataDir` is an absolute path. */
export async function startLocalStack(options: LocalStackOptions): Promise<LocalStack> {
  const { app, dataDir, report, sweepGraceMs = 10_000 } = options;
  const cleanup = new Cleanup(options.signal);
  const devFile = join(dataDir, 'dev.json');
  const withdraw = (): void => rmSync(devFile, { force: true });
  try {
    cleanup.add(await lockDataDir(dataDir));
    // A run that was killed leaves its file behind, which would tell a script that this one is ready.
    withdraw();
    // Before the synth starts, so that this message never races with another.
    if (!options.dynamodbEndpoint) await requireJava();
    const [{ stackName, assets, ...assembly }, servers] = await cleanup.all(
      synthesise(app, join(dataDir, 'cdk.out'), cleanup.signal),
      startServers(options, cleanup),
    );
    const { url, awsEndpoint } = servers;
    const tableSuffix = options.dynamodbEndpoint ? tableSuffixOf(dataDir) : '';
    const template = new LocalTemplate(assembly.template, { stackName, awsEndpoint, tableSuffix });
    const environment = { ...process.env, ...app.environment };
    servers.wiring.secrets = secretsOf(assembly.template, { directory: app.directory, environment });
    const deployment = cleanup.own(await deploy({ template, assets, servers, dataDir, report, sweepGraceMs }));
    cleanup.signal.throwIfAborted();

    const physicalIds = template.physicalIds();
    writeJson(join(dataDir, 'stack.json'), { stackName, template: assembly.template, physicalIds });
    writeJson(devFile, { url, awsEndpoint });
    cleanup.add(withdraw);
    return { servers, template, deployment, stop: () => cleanup.run() };
  } catch (error) {
    await cleanup.run();
    throw error;
  }
}
