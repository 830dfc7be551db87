// The app that wrote checking.json.
import { defineApp } from 'eventspine';
import { systemClock } from '../../lib/aws/system-clock.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { sweepIndexes } from '../../lib/runtime/indexing/sweep-indexes.js';
import { readersOf } from '../../lib/runtime/state/readers.js';
import { planOf } from '../../lib/runtime/sweep/plan.js';
import { call } from '../../lib/testing/calls.js';
import { club, idsOf } from '../runtime/state/club.js';

/** Version 2 has the teams in lower case. */
export function clubAt(store, now: number, version: 1 | 2) {
  const upgrade = ({ state }) => ({ ...state, team: state.team.toLowerCase() });
  const indexes = { listBy: 'team', unique: { name: ({ state }) => state.name } };
  const { module, Member, Put } = club(version === 1 ? indexes : { ...indexes, version, upgrade });
  const app = defineApp('app', { modules: [module] });
  const [subscriber] = app.subscribers;
  const clock = { ...systemClock, now: () => now };
  const telemetry = { log() {}, metric() {} };
  const runtime = { app, store, clock, telemetry, retentionMs: 30 * DAY, graceMs: 1000, oldCodeMs: 0 };
  const { list, find } = readersOf(store, module);
  const sent: string[] = [];
  const queue = { send: async (bodies) => bodies.map((body) => sent.push(body) > 0) };
  return {
    sent,
    ids: (by: string) => idsOf(list, Member, { by }),
    find: (name: string) => find(Member, { name }),
    put: (input) => call(runtime, Put, input, { correlationId: 'c' }),
    sweep: () => sweepIndexes(runtime, 'club', [{ ...planOf(subscriber), queue }], Infinity),
    receive(body: string) {
      const message = { id: 'm', receipt: '-', body, receiveCount: 1, sentAt: now };
      return deliverBatch({ runtime, subscriber, inbox: { visibilityMs: 180_000 } }, [message], now + 30_000);
    },
  };
}
