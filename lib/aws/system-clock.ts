import { v7 } from 'uuid';
import type { Clock } from '../runtime/ports.js';

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, call) {
    const timer = setTimeout(call, ms);
    return () => clearTimeout(timer);
  },
  random: () => Math.random(),
  newId: (time) => v7({ msecs: time }),
};
