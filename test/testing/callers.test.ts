import { randomUUID } from 'node:crypto';
import { aggregate, command, defineModule, expose, service, useCase } from 'eventspine';
import { createTestApp, replace } from 'eventspine/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';

const Note = aggregate('Note', z.object({ owner: z.string(), folder: z.string().optional() }), { listBy: 'folder' });
const input = z.object({ id: z.string(), owner: z.string().default(''), folder: z.string().optional() });
const common = { input, id: ({ input }) => input.id };
const handle = ({ input: { owner, folder } }) => ({ owner, folder });
const Create = command('Create', { ...common, creates: Note, handle });
const Edit = command('Edit', { ...common, updates: Note, guard: ({ input }) => input.folder !== 'locked', handle });
const Put = command('Put', { ...common, upserts: Note, handle });
const Drop = command('Drop', { ...common, deletes: Note });
const Stamps = service('Stamps', () => ({ next: () => 'real' }));
const Stamp = useCase('Stamp', { input, run: ({ use, caller }) => `${caller.id} ${use(Stamps).next()}` });
const Peek = useCase('Peek', { input, run: () => 'seen' });
const own = { auth: 'jwt', allow: ({ caller, state }) => state?.owner === caller.id };
const notes = defineModule('notes', {
  commands: [Create, Edit, Put, Drop],
  useCases: [Stamp, Peek],
  http: [
    expose(Create, {
      auth: 'jwt',
      allow: ({ caller, input }) => input.owner === caller.id,
      view: ({ caller }) => caller.issuer,
    }),
    ...[Edit, Put, Drop].map((target) => expose(target, own)),
    expose(Note, { ...own, allowList: () => true, view: ({ state }) => ({ folder: state.folder }) }),
    expose(Stamp, { auth: 'public', allow: ({ input }) => (input.id === 'truthy' ? 'yes' : true) }),
    expose(Peek, {
      auth: 'jwt',
      allow: async ({ caller, input, read }) => (await read(Note, input.id))?.state.owner === caller.id,
    }),
  ],
});
const as = (id: string, issuer = 'one') => ({ caller: { kind: 'jwt', id, issuer } });
const start = (services = [replace(Stamps, { next: () => 'fake' })]) => createTestApp(notes, { services });

describe('allow', () => {
  it.each(['Note', 'Edit', 'Put', 'Drop'])("answers %s for another's id exactly as for none", async (name) => {
    const [holding, empty] = [start(), start()];
    await holding.seed(Note, 'n', { owner: 'first' });
    const [refused, missing] = await Promise.all(
      [holding, empty].map((app) =>
        name === 'Note'
          ? app.get('/notes/Note/n', as('second'))
          : app.post(`/notes/${name}`, { id: 'n', folder: 'locked' }, as('second')),
      ),
    );
    expect([refused.status, refused.body]).toEqual([404, missing.body]);
    expect(await holding.read(Note, 'n')).toMatchObject({ version: 1 });
  });

  it('refuses a create or a use case with 403, whether or not the id exists', async () => {
    const app = start();
    await app.seed(Note, 'n', { owner: 'first' });
    for (const name of ['Create', 'Peek']) {
      for (const id of ['n', 'free']) expect((await app.post(`/notes/${name}`, { id }, as('second'))).status).toBe(403);
    }
    expect((await app.post('/notes/Peek', { id: 'n' }, as('first'))).body).toEqual({ result: 'seen' });
    await expect(app.dispatch(Drop, { id: 'n' }, as('second'))).rejects.toMatchObject({ code: 'not_found' });
  });

  it('takes only true for yes, and only the kind of caller that the route names', async () => {
    const app = start();
    expect((await app.post('/notes/Stamp', { id: 'truthy' })).status).toBe(403);
    expect((await app.get('/notes/Note/n', { caller: { kind: 'iam', id: 'first' } })).status).toBe(401);
    expect((await app.post('/notes/Stamp', { id: 'n' }, as('first'))).body).toEqual({ result: 'anonymous fake' });
  });

  it.each(['jwt', 'public'])('is required for a %s route', (auth) => {
    expect(() => expose(Note, { auth })).toThrow(`a "${auth}" route needs "allow"`);
  });
});

describe('an idempotency key', () => {
  it('is not shared by the same subject of two issuers', async () => {
    const app = start();
    const send = (issuer) =>
      app.post('/notes/Create', { id: 'n', owner: 'me' }, { ...as('me', issuer), headers: { 'Idempotency-Key': 'k' } });
    expect((await send('one')).body).toEqual({ id: 'n', version: 1, result: 'one' });
    expect([(await send('two')).status, (await send('one')).status]).toEqual([409, 200]);
  });

  it('must be too long to collide on a public route', async () => {
    const send = (key) => start().post('/notes/Stamp', { id: 'n' }, { headers: { 'idempotency-key': key } });
    expect([(await send('1')).body.code, (await send(randomUUID())).status]).toEqual(['invalid_idempotency_key', 200]);
  });
});

describe('a list', () => {
  async function seeded(count: number, ownerOf: (n: number) => string) {
    const app = start();
    for (let n = 0; n < count; n++)
      await app.seed(Note, `n${String(n).padStart(3, '0')}`, { owner: ownerOf(n), folder: 'a#b' });
    return {
      ...app,
      page: async (query, who = 'first') => (await app.get(`/notes/Note?by=a%23b&${query}`, as(who))).body,
    };
  }

  it('pages through what the caller may see, through the view, and ends without an empty page', async () => {
    const { page } = await seeded(120, (n) => (n % 2 ? 'first' : 'second'));
    const first = await page('limit=30');
    const second = await page(`limit=30&cursor=${first.cursor}`);
    expect(first.items[0]).toEqual({ id: 'n001', version: 1, state: { folder: 'a#b' } });
    expect([new Set([...first.items, ...second.items].map(({ id }) => id)).size, second.cursor]).toEqual([
      60,
      undefined,
    ]);
  });

  it("shows nothing of another's, not even an id in a cursor, whatever cursor is sent", async () => {
    const { page } = await seeded(600, () => 'first');
    const { cursor } = await page('limit=2');
    for (const first of [await page('', 'second'), await page(`cursor=${cursor}`, 'second')]) {
      expect(first).toEqual({ items: [], cursor: expect.stringMatching(/^\.[\w-]{123}$/) });
      expect(await page(`cursor=${first.cursor}`, 'second')).toEqual({ items: [] });
    }
  });

  it('follows a change of the field, and a delete', async () => {
    const app = await seeded(3, () => 'first');
    await app.dispatch(Edit, { id: 'n000', owner: 'first' });
    await app.dispatch(Drop, { id: 'n001' });
    expect((await app.list(Note, { by: 'a#b' })).items.map(({ id }) => id)).toEqual(['n002']);
  });

  it.each(['', 'by=', 'by=a&limit=0', 'by=a&limit=101', 'by=a&limit=x', 'by=a&cursor=***', `by=${'a'.repeat(513)}`])(
    'refuses query %#',
    async (query) => {
      expect(await start().get(`/notes/Note?${query}`, as('first'))).toMatchObject({
        status: 400,
        body: { code: 'invalid_query' },
      });
    },
  );
});

it('uses a real service in a test only when it is listed', async () => {
  await expect(start([]).dispatch(Stamp, { id: 'n' })).rejects.toThrow('replace(Stamps, fake)');
  expect((await start([Stamps]).dispatch(Stamp, { id: 'n' })).result).toMatch(/ real$/);
});
