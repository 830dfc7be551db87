import { EventEmitter } from 'node:events';

/** Wakes pollers early. A poller notes `rings` before it looks, so that a ring during the look is not missed. */
export class Bell {
  rings = 0;
  private readonly sleepers = new EventEmitter().setMaxListeners(0);

  ring(): void {
    this.rings += 1;
    this.sleepers.emit('ring');
  }

  wait(seen: number, ms: number, signal?: AbortSignal): Promise<void> {
    if (this.rings !== seen || signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.sleepers.off('ring', wake);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.sleepers.on('ring', wake);
      signal?.addEventListener('abort', wake);
    });
  }
}
