import { defineConfig } from 'vitest/config';
import { SlowestFirst } from './test/support/sequencer.js';

export default defineConfig({
  resolve: {
    alias: [
      { find: /^eventspine$/, replacement: `${import.meta.dirname}/lib/index.ts` },
      { find: /^eventspine\/(\w+)$/, replacement: `${import.meta.dirname}/lib/$1/index.ts` },
    ],
  },
  test: {
    include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
    exclude: ['test/browser/**', '**/node_modules/**'],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/offline.ts',
    maxWorkers: 3,
    sequence: { sequencer: SlowestFirst },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
