import { parseJson } from '../body.js';

/** What a verified body says: its JSON, a form's fields, or nothing for another format, which is left to its text. */
export function readPayload(bytes: Uint8Array, contentType = ''): { body: unknown; text: string } {
  const text = new TextDecoder().decode(bytes);
  // Senders label JSON in many ways, and curl calls it a form.
  if (/json|^\s*$/i.test(contentType) || /^\s*[{[]/.test(text)) return { body: parseJson(bytes), text };
  if (!/^\s*application\/x-www-form-urlencoded/i.test(contentType)) return { body: undefined, text };
  const form = new URLSearchParams(text);
  // GitHub and Slack put their JSON in this one field.
  const payload = form.size === 1 ? form.get('payload') : null;
  return { body: payload === null ? Object.fromEntries(form) : parseJson(Buffer.from(payload)), text };
}
