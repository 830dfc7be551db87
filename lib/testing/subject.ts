import { type App, assembleApp } from '../model/app.js';
import { checkKind } from '../model/checks.js';
import { definitionError } from '../model/errors.js';
import type { EventContract } from '../model/event.js';
import type { Module } from '../model/module.js';
import { matches } from '../model/selector.js';

/** A module alone makes an app, in which the events that it listens to come from outside, and every caller has that `tenant`. */
export function appOf(
  subject: App | Module,
  contracts: readonly EventContract[] = [],
  caller = 'createTestApp',
  tenant?: string,
): App {
  checkKind(caller, 'its first argument', subject, 'app', 'module');
  if (subject.kind === 'app') return subject;
  const selectors = [...subject.subscriptions, ...subject.listeners].flatMap(({ on }) => on);
  const outside = [...selectors.filter((selector) => typeof selector !== 'string'), ...contracts];
  for (const selector of selectors) {
    if ([...outside, ...subject.emits].some(({ name }) => matches(selector, name))) continue;
    throw definitionError(
      caller,
      `"${subject.name}" listens to "${selector}" by name. List its contracts under "contracts".`,
    );
  }
  return { ...assembleApp(subject.name, [subject], outside), tenant: tenant === undefined ? undefined : () => tenant };
}
