// Workflows with an input, in `eventspine check` and in the exported documents.
import { correlate, defineModule, expose, workflow } from 'eventspine';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { asyncApiOf } from '../../lib/contracts/asyncapi.js';
import { mermaidOf } from '../../lib/contracts/mermaid.js';
import { assembleApp } from '../../lib/model/app.js';
import { loopsOf } from '../../lib/model/loops.js';
import { Note, Noted, Started } from '../runtime/workflows/flows.js';
import { compare } from './apps.js';

const [Narrow, Wide] = [z.object({ n: z.int() }), z.object({ n: z.int().optional() })];
const run = async () => {};
const yes = () => true;

function appOf({ name = 'Job', route = undefined, ...options } = {}) {
  const Job = workflow(name, { input: Narrow, run, ...options });
  const http = route ? [expose(Job, { allowStart: yes, allowCancel: yes, ...route })] : [];
  return assembleApp('app', [defineModule('jobs', { workflows: [Job], http })], [Started]);
}
const onEvent = { input: undefined, on: Started, id: () => 'r' };
const awaits = [correlate(Started, () => 'r')];
const route = {};
const thrice = (line: string) => [line, line, line];

test.each([
  ['nothing', { route: { output: Narrow }, progress: Narrow }, { route: { output: Narrow }, progress: Narrow }, []],
  ['a wider input', { route }, { route, input: Wide }, []],
  ['an input with fewer fields', { route }, { route, input: z.object({}) }, []],
  ['a stricter input', { input: Wide }, {}, ['break input_stricter']],
  [
    'a stricter input with a route',
    { route, input: Wide },
    { route },
    ['break input_stricter', 'break input_stricter'],
  ],
  ['an event in place of the input', {}, onEvent, ['warning start_removed']],
  ['an input in place of the event', onEvent, {}, ['warning start_removed']],
  ['a start event that is now awaited too', onEvent, { ...onEvent, awaits }, []],
  ['an event that is now only awaited', { ...onEvent, awaits }, { awaits }, ['warning start_removed']],
  ['a new name', {}, { name: 'Task' }, ['break renamed']],
  ['no allowStart', { route }, { route: { allowStart: undefined } }, ['break route_removed']],
  ['no allowCancel', { route }, { route: { allowCancel: undefined } }, ['break route_removed']],
  ['a new allow', { route }, { route: { allow: yes } }, ['break auth_stricter']],
  ['a wider output', { route: { output: Narrow } }, { route: { output: Wide } }, thrice('break output_changed')],
  [
    'an output that old results fail',
    { route: { output: Wide } },
    { route: { output: Narrow } },
    ['break result_changed'],
  ],
  ['the same behind a view', { route: { output: Wide } }, { route: { output: Narrow, view: yes } }, []],
  ['a wider progress', { route, progress: Narrow }, { route, progress: Wide }, thrice('break output_changed')],
  ['a stricter progress', { progress: Wide }, { progress: Narrow }, ['warning progress_changed']],
  ['no progress', { route, progress: Narrow }, { route }, thrice('warning output_unchecked')],
])('check: %s', (_, before, after, expected) => {
  const { findings } = compare(appOf(before), appOf(after));
  expect(findings.map(({ level, code }) => `${level} ${code}`)).toEqual(expected);
});

test('a loop may go by way of a child', () => {
  const Parent = workflow('Parent', { on: Noted, id: () => 'r', run });
  const loopsWith = (emits) => {
    const workflows = [Parent, workflow('Child', { input: Narrow, emits, run })];
    return loopsOf(assembleApp('app', [defineModule('flows', { commands: [Note], workflows })])).map(
      ({ path }) => path,
    );
  };
  expect([loopsWith([]), loopsWith([Noted])]).toEqual([[], [[Noted.name, 'Parent', 'Child', Noted.name]]]);
});

test('the documents show a workflow that has no event', () => {
  const input = { $ref: '#/components/schemas/jobs.Job.input' };
  expect(asyncApiOf(appOf(), '1').document['x-eventspine-workflows']).toEqual([{ name: 'Job', module: 'jobs', input }]);
  expect(mermaidOf(appOf())).toContain('"Job<br/>workflow with an input"');
});

test('the documents show an event that both starts a run and is awaited', () => {
  const app = appOf({ ...onEvent, awaits });
  expect(Object.values(asyncApiOf(app, '1').document.operations)).toMatchObject([{ 'x-eventspine-workflow': 'both' }]);
  expect(mermaidOf(app).match(/-->|-\.->\|awaits\|/g)).toEqual(['-->', '-.->|awaits|']);
});
