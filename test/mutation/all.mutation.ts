// One file, because Stryker loads every test file anew for each mutant. The quickest tests come first.
import { simulate } from 'eventspine/testing';
import { describe, expect, it } from 'vitest';
import app from '../testing/simulation/app.js';
import { scenario } from '../testing/simulation/scenario.js';

describe('protocol', () => import('../runtime/delivery/protocol.test.js'));
describe('limits', () => import('../runtime/commit/limits.test.js'));
describe('handler tools', () => import('../runtime/delivery/handler/tools.test.js'));
describe('batch', () => import('../runtime/delivery/batch.test.js'));
describe('dispatch', () => import('../runtime/delivery/handler/dispatch.test.js'));
describe('foreign events', () => import('../runtime/events/foreign.test.js'));
describe('newer versions', () => import('../runtime/state/newer-version.test.js'));
describe('dispatch keys', () => import('../runtime/delivery/handler/dispatch-keys.test.js'));
describe('commit', () => import('../runtime/commit/commit.test.js'));
describe('callers', () => import('../testing/callers.test.js'));
describe('seed', () => import('../testing/seed.test.js'));
describe('dispatch record', () => import('../runtime/delivery/handler/dispatch-record.test.js'));
describe('waiting', () => import('../runtime/delivery/waiting.test.js'));
describe('fallback', () => import('../runtime/delivery/fallback/fallback.test.js'));
describe('timer deploys', () => import('../runtime/delivery/timer/deploys.test.js'));
describe('timer', () => import('../runtime/delivery/timer/timer.test.js'));
describe('rate limit', () => import('../runtime/delivery/rate-limit/rate-limit.test.js'));
describe('order', () => import('../runtime/delivery/order/order.test.js'));
describe('pause', () => import('../operator/pause.test.js'));
describe('inbound', () => import('../runtime/delivery/inbound/inbound.test.js'));
describe('large events', () => import('../runtime/events/large-events.test.js'));
describe('tracing', () => import('../runtime/events/tracing.test.js'));
describe('findings', () => import('../runtime/sweep/findings.test.js'));
describe('group commit', () => import('../runtime/delivery/command/group-commit.test.js'));
describe('hops', () => import('../runtime/delivery/hops.test.js'));
describe('time', () => import('../testing/time.test.js'));
describe('sweep', () => import('../runtime/sweep/sweep.test.js'));
describe('first cursors', () => import('../runtime/sweep/first-cursors.test.js'));
describe('from the beginning', () => import('../runtime/sweep/from-beginning.test.js'));
describe('changed types', () => import('../runtime/sweep/changed-types.test.js'));
describe('oldest open row', () => import('../runtime/sweep/oldest-open.test.js'));
describe('history', () => import('../runtime/history/history.test.js'));
describe('trace', () => import('../operator/trace.test.js'));
describe('retire', () => import('../operator/retire.test.js'));
describe('runs', () => import('../operator/runs.test.js'));
describe('unknown fields', () => import('../runtime/state/unknown-fields.test.js'));
describe('timer hops', () => import('../runtime/commit/timer-hops.test.js'));
describe('unique', () => import('../runtime/state/unique.test.js'));
describe('query', () => import('../runtime/commands/query.test.js'));
describe('pass', () => import('../runtime/indexing/pass.test.js'));
describe('workflow failures', () => import('../runtime/workflows/failure.test.js'));
describe('workflow endings', () => import('../runtime/workflows/ending.test.js'));
describe('lists', () => import('../runtime/state/lists.test.js'));
describe('workflow events', () => import('../runtime/workflows/events.test.js'));
describe('workflow replay', () => import('../runtime/workflows/replay.test.js'));
describe('workflow items', () => import('../runtime/workflows/each.test.js'));
describe('strain', () => import('../runtime/delivery/strain.test.js'));

// There are few seeds, because every mutant that the other tests let through pays for them.
describe('the simulator', () => {
  it.each([1, 2, 3, 4])('finds no violation with seed %i', async (seed) => {
    expect((await simulate(app, { ...scenario, seed })).deliveries).toBeGreaterThan(0);
  });
});
