// Runs the tests that tenant-rules.ts has bundled with its latest edit.
import { resolve } from 'node:path';

await import(resolve('node_modules/.cache/tenant-rules/tests.mjs'));
