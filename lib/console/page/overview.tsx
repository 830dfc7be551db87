import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { SubscriptionStatus } from '../../operator/status.js';
import type { Overview } from '../answers.js';
import { Diagram } from './diagram.js';
import { figure, span } from './format.js';
import { AboutApp, useAction, useLive } from './hooks.js';
import { Alert, Empty, Failure, Heading, Loaded, Pill, type Tone, TraceLink, When } from './parts.js';
import { post } from './requests.js';
import { hrefOf } from './routes.js';

type Count = 'queued' | 'inFlight' | 'open' | 'running' | 'waiting' | 'blocked' | 'overdue' | 'dead' | 'deadLetters';

const COLUMNS: readonly { count: Count; title: string; tone?: Tone }[] = [
  { count: 'queued', title: 'Queued' },
  { count: 'inFlight', title: 'In flight' },
  { count: 'open', title: 'Open' },
  { count: 'running', title: 'Running' },
  { count: 'waiting', title: 'Waiting' },
  { count: 'blocked', title: 'Blocked', tone: 'warn' },
  { count: 'overdue', title: 'Overdue', tone: 'warn' },
  { count: 'dead', title: 'Dead', tone: 'bad' },
  { count: 'deadLetters', title: 'In DLQ', tone: 'bad' },
];

const TOTALS: readonly { title: string; meaning: string; tone: Tone; of(one: SubscriptionStatus): number }[] = [
  { title: 'Dead', meaning: 'failed for good', tone: 'bad', of: ({ dead }) => dead },
  { title: 'Overdue', meaning: 'should have run by now', tone: 'warn', of: ({ overdue }) => overdue },
  { title: 'Blocked', meaning: 'behind an earlier event', tone: 'warn', of: ({ blocked }) => blocked },
  { title: 'Paused', meaning: 'subscriptions on hold', tone: 'info', of: ({ pausedAt }) => (pausedAt ? 1 : 0) },
  { title: 'Waiting', meaning: 'their time lies ahead', tone: 'plain', of: ({ waiting }) => waiting },
];

const BLOCKERS_SHOWN = 3;

export function OverviewView(): VNode {
  const overview = useLive<Overview>('overview');
  const pausing = useAction();
  const toggle = ({ subscription, pausedAt }: SubscriptionStatus): void =>
    pausing.run(() => post(pausedAt ? 'resume' : 'pause', { subscription }).then(overview.reload));
  return (
    <>
      <Heading title="Overview" lead="What needs attention, who emits what, and who reacts." />
      <Failure of={pausing} />
      <Loaded from={overview}>
        {(data) => (
          <>
            <Warnings {...data} />
            {data.wiring.length === 0 ? (
              <Empty title="No subscriptions yet">Add a subscription to a module, and its path appears here.</Empty>
            ) : (
              <>
                <Totals {...data} />
                <Subscriptions all={data.subscriptions} onToggle={toggle} />
                <Diagram {...data} />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Warnings({ orphans, indexes }: Overview): VNode {
  return (
    <>
      {orphans.map((name) => (
        <Alert key={name} title={`${name} is no longer declared`}>
          Nothing handles its unfinished deliveries. Declare it again, or run: eventspine retire {name}
        </Alert>
      ))}
      {indexes
        .filter(({ stage }) => stage !== 'finished')
        .map(({ index, stage, indexed, found }) => (
          <Alert key={index} title={`${index} is being indexed`}>
            Its pass is {stage}, and has indexed {indexed} of the {found} that it has found.
          </Alert>
        ))}
    </>
  );
}

function Totals({ subscriptions }: Overview): VNode {
  const isCut = subscriptions.some((one) => one.isCut);
  return (
    <ul class="totals">
      {TOTALS.map(({ title, meaning, tone, of }) => {
        const total = subscriptions.reduce((sum, one) => sum + of(one), 0);
        return (
          <li key={title} class={`card ${total > 0 ? tone : ''}`}>
            <strong>{figure(total, isCut)}</strong> {title}
            <small>{meaning}</small>
          </li>
        );
      })}
    </ul>
  );
}

function Subscriptions({
  all,
  onToggle,
}: {
  all: readonly SubscriptionStatus[];
  onToggle(one: SubscriptionStatus): void;
}): VNode {
  const { readOnly } = useContext(AboutApp);
  return (
    <div class="card">
      <table class="counts">
        <thead>
          <tr>
            {['Subscription', ...COLUMNS.map(({ title }) => title), 'Cursor age'].map((title) => (
              <th key={title} scope="col">
                {title}
              </th>
            ))}
            {!readOnly && (
              <th scope="col">
                <span class="unseen">Action</span>
              </th>
            )}
          </tr>
        </thead>
        <tbody>
          {all.map((one) => {
            const { subscription, cursorAgeSeconds: age } = one;
            const verb = one.pausedAt ? 'Resume' : 'Pause';
            return (
              <tr key={subscription}>
                <td>
                  <code>{subscription}</code>
                  <Holdups {...one} />
                </td>
                {COLUMNS.map(({ count, title, tone }) => {
                  const text = figure(one[count], one.isCut && !['queued', 'inFlight', 'deadLetters'].includes(count));
                  const shown = one[count] > 0 && tone ? <Pill text={text} tone={tone} /> : text;
                  const isLink = count === 'dead' && one.dead > 0;
                  return (
                    <td key={count} data-label={title} class={one[count] > 0 ? '' : 'faint zero'}>
                      {isLink ? <a href={hrefOf('dead', [], { subscription })}>{shown}</a> : shown}
                    </td>
                  );
                })}
                <td data-label="Cursor age" class="faint">
                  {age === null ? 'not swept' : span(age * 1000)}
                </td>
                {!readOnly && (
                  <td class="action">
                    <button
                      type="button"
                      class="small"
                      aria-label={`${verb} ${subscription}`}
                      onClick={() => onToggle(one)}
                    >
                      {verb}
                    </button>
                  </td>
                )}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

function Holdups({ pausedAt, held, isCut, blockedBy }: SubscriptionStatus): VNode {
  return (
    <>
      {pausedAt && (
        <p class="note">
          <Pill text="paused" tone="info" /> since <When time={pausedAt} />, holding {figure(held, isCut)}
        </p>
      )}
      {blockedBy.slice(0, BLOCKERS_SHOWN).map(({ eventId, status, waiting }) => (
        <p key={eventId} class="note">
          {figure(waiting)} blocked behind <TraceLink id={eventId}>an event that is {status}</TraceLink>
        </p>
      ))}
    </>
  );
}
