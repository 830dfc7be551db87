import { deepEqual, equal, ok } from 'node:assert/strict';
import { type Caller, reject } from 'eventspine';
import { type Replacement, replace, type SimulationReport, simulate } from 'eventspine/testing';
import invoices from './app.js';
import { fileKey } from './customers.js';
import { Import, Problem } from './imports.js';
import { Decide, Invoice, invoiceId } from './invoices.js';
import { Payment } from './payments.js';
import { Bank, Files, Reader, type Transfer } from './services.js';
import { totalOf } from './stand-ins.js';

export const person = (id: string, claims: Record<string, string> = {}): Caller => ({
  kind: 'jwt',
  issuer: 'https://login.example.com',
  id,
  claims: { customer: 'acme', ...claims },
});

export interface Fakes {
  readonly files: Map<string, Uint8Array>;
  /** The bank's books, by idempotency key. */
  readonly transfers: Map<string, Transfer>;
  readonly services: Replacement[];
}

export function fakes(reading: (customer: string) => unknown = () => {}): Fakes {
  const [files, transfers] = [new Map<string, Uint8Array>(), new Map<string, Transfer>()];
  const services = [
    replace(Files, {
      uploadUrl: async (key) => key,
      get: async (key) => files.get(key),
      put: async (key, text) => void files.set(key, Buffer.from(text)),
    }),
    replace(Reader, {
      async total({ customer, document }) {
        await reading(customer);
        const cents = totalOf(document);
        if (!cents) throw reject('unreadable', 'The document is missing, or cannot be read.');
        return cents;
      },
    }),
    replace(Bank, { transfer: async (transfer, { idempotencyKey }) => void transfers.set(idempotencyKey, transfer) }),
  ];
  return { files, transfers, services };
}

const sum = (items: { cents: number }[]): number => items.reduce((total, { cents }) => total + cents, 0);

/**
 * Two files that share an invoice are imported at once, and three people decide on each invoice. Two customers do so side
 * by side, with the same import ids and invoice numbers.
 */
export function simulateInvoices(seed: number): Promise<SimulationReport> {
  const { files, transfers, services } = fakes();
  const contents = [
    ['Mill,1,1.00,scan-100', 'Mill,2,2.00,scan-200', 'Mill,3,lots,scan-1'],
    ['MILL,2,2.00,scan-200', 'Forge,1,4.00,scan-400', 'Forge,2,8.00,blurred'],
  ];
  const importIds = contents.map((_, at) => `00000000-0000-4000-8000-00000000000${at}`);

  return simulate(invoices, {
    seed,
    services,
    tenants: ['acme', 'globex'],
    workload: async ({ tenant = '', start, dispatch, wait, pick }) => {
      const staff = (id: string, claims = {}): Caller => person(id, { customer: tenant, ...claims });
      const upload = async (import_id: string, at: number): Promise<void> => {
        const lines = ['supplier,number,amount,document', ...(contents[at] ?? []).map((line) => `${line}-${tenant}`)];
        files.set(fileKey('uploads', tenant, import_id), Buffer.from(lines.join('\n')));
        await start(Import, { import_id, approvers: ['ann', 'bob'] }, { caller: staff('uma') });
      };
      const decide = async (caller: Caller): Promise<void> => {
        await wait(pick(['1m', '1h', '3d', '4d']));
        for (const [supplier, number] of [
          ['Mill', '1'],
          ['Mill', '2'],
          ['Forge', '1'],
        ] as const) {
          const invoice_id = invoiceId({ supplier, number });
          await dispatch(Decide, { invoice_id, approve: pick([true, true, true, false]) }, { caller });
        }
      };
      await Promise.all(importIds.map(upload));
      await Promise.all([staff('ann'), staff('bob'), staff('meg', { role: 'manager' })].map(decide));
    },
    invariants: {
      'each row of a completed import is an invoice or is reported': async ({ all, runOf }) => {
        for (const id of importIds) {
          const run = await runOf(Import, id);
          if (run?.status !== 'completed') continue;
          const added = (await all(Invoice)).filter(({ state }) => state.import_id === id);
          const bad = (await all(Problem)).filter(({ state }) => state.import_id === id);
          deepEqual([...added, ...bad].map(({ state }) => state.row).sort(), [2, 3, 4]);
          deepEqual(run.result, { rows: 3, imported: added.length, bad: bad.length });
        }
      },
      "each invoice is from its own customer's file": async ({ tenant, all }) =>
        (await all(Invoice)).every(({ state }) => state.document.endsWith(`-${tenant}`)),
      'the bank pays what was approved, once': async ({ tenant, all }) => {
        const approved = (await all(Invoice)).map(({ state }) => state).filter(({ status }) => status === 'APPROVED');
        equal(sum([...transfers.values()].filter(({ customer }) => customer === tenant)), sum(approved));
        ok((await all(Payment)).every(({ state }) => state.status === 'PAID'));
      },
      'nothing stays dead': ({ deadLetters }) => deepEqual(deadLetters(), []),
    },
  });
}
