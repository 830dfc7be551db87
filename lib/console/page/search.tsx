import type { VNode } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { Found } from '../../operator/search.js';
import { AboutApp, useAnswer } from './hooks.js';
import { Empty, Heading, Loaded, Pill, When } from './parts.js';
import { hrefOf, type Route } from './routes.js';
import { titleOf } from './tasks.js';
import { Tenant } from './tenants.js';

interface Hit {
  readonly kind: string;
  readonly href: string;
  readonly title: string;
  readonly tenant: string | undefined;
  readonly note: VNode | false;
}

export function SearchBox({ onSearch }: { onSearch(text: string, tenant: string): void }): VNode {
  const { hasTenants } = useContext(AboutApp);
  const [tenant, setTenant] = useState('');
  const [text, setText] = useState('');
  function submit(event: Event): void {
    event.preventDefault();
    if (text.trim() !== '') onSearch(text, tenant.trim());
  }
  return (
    <search>
      <form onSubmit={submit}>
        <input
          type="search"
          aria-label="Search by id"
          placeholder="Aggregate, run, event or correlation id"
          spellcheck={false}
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
        {hasTenants && (
          <input
            type="text"
            aria-label="Whose id"
            placeholder="Tenant"
            spellcheck={false}
            value={tenant}
            onInput={({ currentTarget }) => setTenant(currentTarget.value)}
          />
        )}
        <button type="submit">Find</button>
      </form>
    </search>
  );
}

function hitsIn({ aggregates, runs, events }: Found): Hit[] {
  return [
    ...aggregates.map(({ path, tenant, isDeleted }) => ({
      kind: 'Aggregate',
      href: hrefOf('aggregate', [path], { tenant }),
      tenant,
      title: path,
      note: isDeleted && <Pill text="deleted" />,
    })),
    ...runs.map(({ workflow, id, tenant, status }) => ({
      kind: 'Run',
      href: hrefOf('run', [workflow, id], { tenant }),
      tenant,
      title: `${workflow} ${id}`,
      note: <Pill text={status} />,
    })),
    ...events.map((event) => ({
      kind: 'Event',
      href: hrefOf('trace', [event.id]),
      title: titleOf(event),
      tenant: event.tenant,
      note: (
        <span class="faint">
          {event.subject} <When time={event.time} />
        </span>
      ),
    })),
  ];
}

export function SearchView({ path: [text = ''], query: { before, tenant } }: Route): VNode {
  const found = useAnswer<Found>('search', { text, before, tenant });
  const hits = found.data ? hitsIn(found.data) : [];
  const only =
    hits.length === 1 && !found.data?.unread && !(found.data?.needsTenant && found.data.events.length === 0)
      ? hits[0]?.href
      : undefined;
  const older = (next: string): VNode => (
    <a href={hrefOf('search', [text], { tenant, before: next })}>Search older events</a>
  );
  useEffect(() => {
    if (only) location.replace(only);
  }, [only]);
  return (
    <>
      <Heading
        title="Search"
        lead={
          <>
            What has the id <code>{text}</code> <Tenant name={tenant} />
          </>
        }
      />
      {found.data?.needsTenant && (
        <p class="alert warn">Tenants' aggregates and runs were not looked for. Give the tenant beside the id.</p>
      )}
      <Loaded from={found}>
        {({ unread }) =>
          hits.length > 0 ? (
            <>
              <ul class="card list hits">
                {hits.map(({ kind, href, title, tenant: owner, note }) => (
                  <li key={href}>
                    <span class="faint">{kind}</span>
                    <a href={href}>{title}</a>
                    <Tenant name={owner} />
                    {note}
                  </li>
                ))}
              </ul>
              {unread && (
                <p class="faint">
                  Only the events since <When time={unread.time} /> were read. {older(unread.next)}
                </p>
              )}
            </>
          ) : found.data?.needsTenant ? (
            unread && (
              <p class="faint">
                For a correlation id, only the events since <When time={unread.time} /> were read. {older(unread.next)}
              </p>
            )
          ) : (
            <Empty title="Nothing found">
              {unread ? (
                <>
                  No aggregate, run or event has this id, and no event since <When time={unread.time} /> has it as its
                  correlation id. {older(unread.next)}
                </>
              ) : (
                'No aggregate, run, event or request has this id. Give the whole id, with its capitals.'
              )}
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
