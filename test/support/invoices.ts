import { once } from 'node:events';
import type { Page } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { type StandInOptions, standIns } from '../../examples/invoices/stand-ins.js';

/** Serves the invoices example's page and outside services until the test ends. `env` is for its CDK app. */
export async function pageHost(options: StandInOptions) {
  const server = standIns(options).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, env: { PAGE_ORIGIN: url, READER_URL: url, BANK_URL: url } };
}

export async function submit(page: Page, text: string) {
  await page.getByLabel('CSV file').setInputFiles({ name: 'a.csv', mimeType: 'text/csv', buffer: Buffer.from(text) });
  await page.getByRole('button', { name: 'Import', exact: true }).click();
}

export const reportOn = (page: Page) =>
  page.locator('tbody tr').evaluateAll((lines) => lines.map(({ cells }) => [...cells].map((cell) => cell.textContent)));
