// The module that stored access.json.
import { randomUUID } from 'node:crypto';
import { aggregate, command, defineModule, expose } from 'eventspine';
import * as z from 'zod';
import { execute } from '../../lib/runtime/commands/request.js';
import { startVirtual } from '../support/virtual.js';

const Note = aggregate('Note', z.object({ owner: z.string() }));
const Give = command('Give', {
  upserts: Note,
  input: z.object({ id: z.string(), owner: z.string() }),
  id: ({ input, caller }) => (input.id === 'spread' ? { ...caller.claims } : caller.claims).tenant + input.id,
  handle: ({ input: { owner } }) => ({ owner }),
});
const exposure = expose(Give, { auth: 'jwt', allow: ({ caller, state }) => !state || state.owner === caller.id });
const module = defineModule('kept', { commands: [Give], http: [exposure] });

/** Calls as Ann, with the note's id as the key. */
export function give(store, now: number, input: { id: string; owner: string }, claims: object) {
  const { runtime } = startVirtual(module);
  return execute(
    { ...runtime, store, clock: { ...runtime.clock, now: () => now, newId: () => randomUUID() } },
    {
      module,
      operation: Give,
      exposure,
      input,
      caller: { kind: 'jwt', issuer: 'https://login.example.com', id: 'ann', claims },
      idempotencyKey: input.id,
      cause: { correlationId: 'c', hops: 0 },
      deadline: now + 5000,
    },
  );
}
