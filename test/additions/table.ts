// The fixtures here are what a release stored. They are never edited: every later version must open them.
import { readFileSync } from 'node:fs';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { createTable } from '../support/aws-ports.js';

/** Gives the fixture, a table that holds its items, and a store on that. */
export async function openFixture(name: string) {
  const fixture = JSON.parse(readFileSync(new URL(`${name}.json`, import.meta.url), 'utf8'));
  const { table, store } = await createTable();
  for (const Item of fixture.items) await table.client.send(new PutItemCommand({ TableName: table.name, Item }));
  return { ...fixture, table, store };
}
