// One app with 5,000 events and 500 dead letters. It is slow to make, so the parts share it and run in this order.
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { seatsWorld } from '../console/seats-app.js';
import { busyShop } from '../console/worlds.js';
import { launchChromium } from './chromium.js';
import { commands } from './on-call/commands.js';
import { deadLetters } from './on-call/dead-letters.js';
import { finding } from './on-call/finding.js';
import { looks } from './on-call/looks.js';
import { overview } from './on-call/overview.js';
import { repairs } from './on-call/repairs.js';
import { runActions } from './on-call/run-actions.js';
import { runs } from './on-call/runs.js';
import type { Scene } from './on-call/scene.js';
import { tenants } from './on-call/tenants.js';
import { time } from './on-call/time.js';
import { truth } from './on-call/truth.js';
import { consoleOf, visit } from './visit.js';

const scene = { open: (address, url = scene.server.url) => visit(scene.browser, url, address) } as Scene;

beforeAll(async () => {
  [scene.browser, scene.world] = await Promise.all([launchChromium(), busyShop()]);
  scene.server = await consoleOf(scene.world);
  const world = await seatsWorld('taken', 'bug', '500', '429', 'unreleased', 'family', 'fine');
  scene.seats = { world, server: await consoleOf(world) };
  expect(scene.world.engine.world.log.length).toBeGreaterThan(5000);
});
afterAll(() => Promise.all([scene.browser?.close(), scene.server?.stop(), scene.seats?.server.stop()]));

describe('every view', () => looks(scene));
describe('finding', () => finding(scene));
describe('commands', () => commands(scene));
describe('dead letters', () => deadLetters(scene));
describe('the overview', () => overview(scene));
describe('another app', () => time(scene));
describe('a long run', () => runs(scene));
describe('actions on runs', () => runActions(scene));
describe('an app with tenants', () => tenants(scene));
describe('the truth about runs', () => truth(scene));
describe('repairs and small things', () => repairs(scene));
