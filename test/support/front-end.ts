import { execFile } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { openApiOf } from '../../lib/contracts/openapi.js';
import type { App } from '../../lib/model/app.js';
import { generateTypes } from '../e2e/front-end/generator/index.js';

/** Compiles a file of test/e2e/front-end against the types that the app's OpenAPI document gives, and imports it. */
export async function frontEndOf(app: App, file: string) {
  const dir = mkdtempSync(join(tmpdir(), 'eventspine-front-end-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'api.ts'), await generateTypes(JSON.stringify(openApiOf(app, '1').document)));
  copyFileSync(join('test/e2e/front-end', file), join(dir, file));
  writeFileSync(join(dir, 'package.json'), '{"type":"module"}');
  const compilerOptions = { lib: ['esnext', 'dom'] };
  writeFileSync(
    join(dir, 'tsconfig.json'),
    JSON.stringify({ extends: resolve('tsconfig.json'), compilerOptions, include: ['*.ts'] }),
  );
  symlinkSync(resolve('node_modules'), join(dir, 'node_modules'));
  await promisify(execFile)('npx', ['tsc'], { cwd: dir }).catch(({ stdout }) => expect.fail(stdout));
  return import(join(dir, file));
}
