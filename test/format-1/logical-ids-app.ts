// Frozen with logical-ids.json.
import { aggregate, command, defineApp, defineModule, event, schedule, subscription } from 'eventspine';
import * as z from 'zod';

const input = z.object({});
const Sent = event('post.v1.Sent', input);
const Send = command('Send', { creates: aggregate('Letter', input), input, emits: [Sent], handle: () => ({}) });

const post = defineModule('post', {
  commands: [Send],
  schedules: [schedule('Daily', { cron: '0 9 * * *', command: Send, input: {} })],
});
const archive = defineModule('archive', {
  storedAs: 'old-files',
  subscriptions: [subscription('File', { on: Sent, handle: () => {}, storedAs: 'Keep_copy' })],
});

export default defineApp('mail', { modules: [post, archive] });
