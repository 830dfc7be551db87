import { createTestApp, replace } from 'eventspine/testing';
import { describe, expect, test } from 'vitest';
import { recipe } from './load.js';

test("the noisy customer's backlog does not hold up another's scan", async () => {
  const { default: scans, Ocr, ScanUploaded } = await recipe('A noisy customer');
  const read = [];
  const app = createTestApp(scans, { services: [replace(Ocr, { read: async (id) => String(read.push(id)) })] });
  for (let n = 0; n < 60; n++) await app.deliver(ScanUploaded, { scan_id: `s${n}`, customer: 'noisy' });
  await app.deliver(ScanUploaded, { scan_id: 'urgent', customer: 'quiet' });
  await app.advance('1s');
  expect([read.includes('urgent'), read.length]).toEqual([true, 20]);
  await app.advance('5s');
  expect([read.length, new Set(read).size]).toEqual([61, 61]);
});

describe('debouncing', async () => {
  const { default: drafts, SaveDraft, Search } = await recipe('Debouncing');

  /** Saves every 20 seconds, and gives the second and the text of each request to the index. */
  async function type(saves: number, failures = 0) {
    const puts = [];
    const put = async (_id, text) => {
      if (failures-- > 0) throw new Error('down');
      puts.push([(app.now().getTime() - start) / 1000, text]);
    };
    const app = createTestApp(drafts, { services: [replace(Search, { put })] });
    const start = app.now().getTime();
    for (let n = 1; n <= saves; n++) {
      await app.dispatch(SaveDraft, { draft_id: 'd', text: `v${n}` });
      await app.advance('20s');
    }
    await app.advance('1h');
    return puts;
  }

  test('indexes a burst once, 30 seconds after its last save', async () => {
    expect(await type(4)).toEqual([[90, 'v4']]);
  });

  test('indexes a long burst after five minutes, and again at its end', async () => {
    expect(await type(18)).toEqual([
      [300, 'v15'],
      [370, 'v18'],
    ]);
  });

  test('ends with the latest text although the index was down', async () => {
    expect((await type(18, 3)).at(-1)[1]).toBe('v18');
  });
});
