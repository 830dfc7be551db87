import type { Browser } from 'playwright-core';
import type { HttpServer } from '../../../lib/local/http-server.js';
import type { SeatsWorld } from '../../console/seats-app.js';
import type { World } from '../../console/worlds.js';
import type { visit } from '../visit.js';

export interface Scene {
  browser: Browser;
  world: World;
  server: HttpServer;
  /** A small app with a run of every sort, and its console. */
  seats: { world: SeatsWorld; server: HttpServer };
  /** @param url that of another console than the shared one */
  open(address: string, url?: string): ReturnType<typeof visit>;
}
