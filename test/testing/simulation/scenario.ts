import { deepEqual, equal, ok } from 'node:assert/strict';
import { type SimulationOptions, simulate, type WorkloadContext } from 'eventspine/testing';
import app, { Account, Bill, Book, Fee, Levied, Move, Moved, Notice, Run, Tally, Transfer } from './app.js';
import { withDeathsExplained } from './explained.js';
import { DropHold, Expired, Hold, Mark, SetHold } from './holds.js';

const ACCOUNTS = ['a', 'b'];

/** Three callers at once. Returns how much money they were told had come in, and in how many moves. */
async function workload({ dispatch, postWebhook, wait, pick }: WorkloadContext) {
  const told = { sum: 0, count: 0 };
  const act = async () => {
    const [account, by, kind] = [pick(ACCOUNTS), pick([1, 5, 13]), pick(['in', 'out', 'transfer', 'webhook'])];
    if (kind === 'transfer') {
      const moved = await dispatch(Transfer, { from: account, to: pick(ACCOUNTS), by });
      return moved.ok ? [0, 2] : [0, 0];
    }
    if (kind === 'webhook') return (await postWebhook('paid', { account, by })).status < 300 ? [by, 1] : [0, 0];
    const signed = kind === 'in' ? by : -by;
    return (await dispatch(Move, { account, by: signed })).ok ? [signed, 1] : [0, 0];
  };
  const caller = async () => {
    for (let turn = 0; turn < 3; turn++) {
      const [sum, count] = await act();
      told.sum += sum;
      told.count += count;
      await wait(pick(['0s', '0s', '1s', '3m'] as const));
    }
  };
  const holder = async () => {
    for (let turn = 0; turn < 4; turn++) {
      const id = pick(['h', 'h', 'stuck']);
      await dispatch(pick([SetHold, SetHold, SetHold, DropHold]), { id, seconds: pick([-10, 4, 100, 400, undefined]) });
      await wait(pick(['0s', '2s', '1m', '4m'] as const));
    }
  };
  await Promise.all([caller(), caller(), caller(), holder()]);
  return told;
}

export const scenario: Omit<SimulationOptions<Awaited<ReturnType<typeof workload>>>, 'seed'> = {
  workload,
  invariants: {
    async 'the accounts hold what the callers were told'({ all, events, result }) {
      const sum = (await all(Account)).reduce((total, { state }) => total + state.balance, 0);
      deepEqual({ sum, count: events(Moved).length }, result);
    },
    async 'each subscriber counted each move once'({ all, state, events }) {
      for (const account of await all(Account)) {
        const count = events(Moved).filter(({ data }) => data.account === account.id).length;
        for (const total of [Book, Tally, Notice]) {
          deepEqual(await state(total, account.id), { sum: account.state.balance, count });
        }
      }
    },
    async 'each wait, reminder and fallback has ended, once'({ all, events }) {
      const marks = await all(Mark);
      for (const { state } of marks) equal(state.count, 1);
      const has = (id: string) => marks.some((mark) => mark.id === id);
      for (const { meta } of events(Expired)) ok(has(`polled ${meta.id}`));
      for (const { data, meta } of events(Moved))
        ok(has(`gave up ${meta.id}`) || (data.by !== 13 && has(`asked ${meta.id}`)));
      for (const { id } of marks) ok(has(id.replace('began', 'ended')));
      for (const { id, state } of await all(Hold)) {
        ok(state.remind === undefined && (state.until === undefined || has(`failed ${id} ${state.until}`)));
      }
    },
    async 'no tick ran twice'({ all }) {
      for (const { state } of await all(Run)) equal(state.count, 1);
    },
    async 'each fee is charged once'({ all, state, events }) {
      for (const { data } of events(Levied)) {
        const fees = (await all(Fee)).map((fee) => fee.state).filter(({ bill }) => bill === data.bill);
        const settled = fees.filter((fee) => fee.settled).reduce((sum, { cents }) => sum + cents, 0);
        deepEqual({ charged: (await state(Bill, data.bill)).charged, settled }, { charged: 111, settled: 111 });
      }
    },
    'only what is always refused stays dead'({ deadLetters }) {
      for (const { error } of deadLetters()) equal(error, 'unlucky: This one stays dead.');
    },
  },
};

/** A fault can hold up `Raise` for so long that `Lower`, which is only delayed, comes first. */
const OVERTAKEN = /^Flag "\w" does not exist/;

export const simulateDelivery = async (seed: number) =>
  withDeathsExplained(await simulate(app, { ...scenario, seed }), OVERTAKEN);
