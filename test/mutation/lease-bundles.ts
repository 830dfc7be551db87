// Runs the bundles that lease-rules.ts has made, each in a suite with the name of its rule.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe } from 'vitest';

const CACHE = resolve('node_modules/.cache/lease-rules');

for (const [number, rule] of JSON.parse(readFileSync(`${CACHE}/rules.json`, 'utf8')).entries())
  describe(rule, () => import(`${CACHE}/${number}.mjs`));
