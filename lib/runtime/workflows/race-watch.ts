// Notices when a value reaches a `Promise.race` or `Promise.any` that has already settled. Only the stack shows who has
// called `then`, and reading it is slow, so this is for replays that exist to answer that question.
import { promiseHooks } from 'node:v8';

const RACE_FRAME = /\bat (Promise|Function)\.(race|any) \(/;

export class RaceWatch {
  /** The promises that a race has derived from its entrants. */
  private readonly entries = new WeakSet<Promise<unknown>>();

  /** Call it from the hook that is told of a new promise with a parent. */
  noteDerived(promise: Promise<unknown>): void {
    if (RACE_FRAME.test(new Error().stack ?? '')) this.entries.add(promise);
  }

  /** Whether the work hands an entrant's value to a race, and that settles nothing. */
  async losesRace(work: () => Promise<void>): Promise<boolean> {
    let hasLost = false;
    let idleEntry: Promise<unknown> | undefined;
    const stop = promiseHooks.createHook({
      before: (promise) => {
        idleEntry = this.entries.has(promise) ? promise : undefined;
      },
      settled(promise) {
        if (promise !== idleEntry) idleEntry = undefined;
      },
      after() {
        hasLost ||= idleEntry !== undefined;
      },
    });
    await work().finally(() => stop());
    return hasLost;
  }
}
