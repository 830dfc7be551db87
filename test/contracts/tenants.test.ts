import { expect, it } from 'vitest';
import { asyncApiOf } from '../../lib/contracts/asyncapi.js';
import { checkApp } from '../../lib/contracts/check.js';
import { isBetweenApps } from '../../lib/contracts/check-against.js';
import { openApiOf } from '../../lib/contracts/openapi.js';
import { snapshotOf } from '../../lib/contracts/snapshot.js';
import { defineApp, defineModule, subscription } from '../../lib/index.js';
import { manifestOf } from '../../lib/operator/manifest.js';
import { booksApp, Opened } from '../console/tenants-app.js';
import { compare, handle } from './apps.js';

const books = (options = {}) => booksApp(options).app;
const breaks = (before, after) =>
  compare(books(before), books(after))
    .findings.filter(({ level }) => level === 'break')
    .map(({ code, affects }) => [code, ...affects]);
const [ITEMS, RUNS] = ['stored items of books/Account', ['the runs of Check', 'the runs of Onboard']];
const QUEUED = expect.stringContaining('still to be delivered');

it.for([
  [{ hasTenants: false }, {}, [['tenant_added', ITEMS, ...RUNS]]],
  [{ hasTenants: false }, { isShared: true }, [['tenant_added', ...RUNS]]],
  [{ hasTenants: false, hasFlows: false }, { isShared: true }, []],
  [{}, { hasTenants: false }, [['tenant_removed', ITEMS, ...RUNS, QUEUED]]],
  [{ isShared: true, hasFlows: false }, { hasTenants: false }, [['tenant_removed', QUEUED]]],
  [{}, { isShared: true }, [['shared_changed', ITEMS]]],
  [{ isShared: true }, {}, [['shared_changed', ITEMS]]],
  [{ hasTenants: false }, { hasTenants: false, isShared: true }, []],
  [{}, {}, []],
])('from %j to %j, breaks only what goes out of reach', ([before, after, expected]) => {
  expect(breaks(before, after)).toEqual(expected);
});

it("fails, in either team's check, if a tenant's events would reach an app without tenants", () => {
  const reader = (more = {}) => {
    const module = defineModule('audit', { subscriptions: [subscription('Note', { on: Opened, handle })] });
    return defineApp('audit', { modules: [module], imports: [Opened], ...more });
  };
  const against = (app, other) =>
    checkApp(app, snapshotOf(app), [{ label: other.name, snapshot: snapshotOf(other) }]).findings.filter(isBetweenApps);
  const mismatch = [{ level: 'break', code: 'tenant_mismatch' }];
  expect([against(books(), reader()), against(reader(), books())]).toMatchObject([mismatch, mismatch]);
  const tenanted = reader({ tenant: () => undefined });
  expect([against(books(), tenanted), against(books({ hasTenants: false }), tenanted)]).toEqual([[], []]);
});

it.for([true, false])('describes tenants only if the app has them: %s', (hasTenants) => {
  const app = books({ hasTenants });
  const described = [
    [snapshotOf(app), '"tenant":true', '"shared":true'],
    [manifestOf(app, app.modules[0]), '"hasTenants":true', '"shared":true'],
    [openApiOf(app, '1'), 'invalid_tenant', 'forbidden, no_tenant, tenant_not_allowed', 'out_of_reach'],
    [asyncApiOf(app, '1'), '"tenant":{"type":"string"'],
  ] as const;
  for (const [document, ...parts] of described) {
    for (const part of parts) expect(JSON.stringify(document).includes(part), part).toBe(hasTenants);
    expect(/tenant|shared"/i.test(JSON.stringify(document))).toBe(hasTenants);
  }
});
