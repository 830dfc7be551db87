import { aggregate, command, defineApp, defineModule, event, reject, workflow } from 'eventspine';
import { expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { chooseRuns, terminateRuns } from '../../../lib/operator/run-actions.js';
import { worldOf } from '../../console/worlds.js';
import { consoleOf } from '../visit.js';
import type { Scene } from './scene.js';

const Opened = event('post.v1.Opened', z.object({}));
const Open = command('Open', {
  creates: aggregate('Batch', z.object({})),
  input: z.object({}),
  emits: [Opened],
  handle({ emit }) {
    emit(Opened, {});
    return {};
  },
});
const Send = workflow('Send', {
  on: Opened,
  id: () => 'all',
  async run({ sleep, call, undo }) {
    undo('recall the letters', () => call('recall', () => Promise.reject(reject('gone', 'They have left.'))));
    await Promise.all(Array.from({ length: 250 }, (_, at) => sleep(`dry ${at}`, '1s')));
    throw reject('no_stamps', 'There are no stamps.');
  },
});

export function runs(scene: Scene) {
  it('shows part of a long run, the undo at which it is stuck, and then that it is terminated', async () => {
    const world = worldOf(
      defineApp('post', { modules: [defineModule('post', { commands: [Open], workflows: [Send] })] }),
    );
    const server = await consoleOf(world);
    onTestFinished(() => server.stop());
    await world.dispatch(Open, {});
    await world.engine.advance(60_000);
    const { shows, page } = await scene.open('#/run/Send/all', server.url);
    await shows(/stuck at "recall".*200 of its 251 tools.*Number 1, "recall the letters", is stuck/);
    expect(await page.locator('.timeline > li').count()).toBe(200);
    await terminateRuns(world.site, await chooseRuns(world.site, 'terminate', 'Send', 'all'));
    await shows(/terminated.*Nothing. It has ended.*It was terminated, so no more of them run/);
    expect(await page.getByText('stuck').count()).toBe(0);
  });
}
