import { Fragment, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { DeadSummary, RepairProgress } from '../answers.js';
import { GroupPanel } from './dead-group.js';
import { counted, figure } from './format.js';
import { AboutApp, useAction, useAnswer, useLive } from './hooks.js';
import { Empty, Heading, Loaded } from './parts.js';
import { Repairs } from './repairs.js';
import { hrefOf, type Route } from './routes.js';
import { TenantFilter } from './tenants.js';

export function DeadView({ query }: Route): VNode {
  const { tenant } = query;
  const { hasTenants } = useContext(AboutApp);
  // This request reads every dead row, so it is never repeated unasked.
  const summary = useAnswer<DeadSummary>('dead/groups', { tenant });
  const [whose, setWhose] = useState(tenant ?? '');
  function filter(event: Event): void {
    event.preventDefault();
    location.hash = hrefOf('dead', [], { tenant: whose.trim() });
  }
  const repairs = useLive<RepairProgress[]>('repairs');
  const reloading = useAction();
  const [rate, setRate] = useState('50');
  const groups = summary.data?.groups ?? [];
  const chosen =
    groups.find(({ group }) => group === query.group) ??
    groups.find(({ subscription }) => subscription === query.subscription) ??
    groups[0];
  const total = groups.reduce((sum, { count }) => sum + count, 0);
  const listed = `${counted(total, 'letter')} in ${counted(groups.length, 'group')} when this list was loaded. `;
  return (
    <>
      <Heading title="Dead letters" lead={`${total > 0 ? listed : ''}Fix the cause, then redrive them.`}>
        <button type="button" aria-busy={reloading.isBusy} onClick={() => reloading.run(summary.reload)}>
          Reload list
        </button>
      </Heading>
      {hasTenants && (
        <form class="row filters" onSubmit={filter}>
          <TenantFilter value={whose} onType={setWhose} />
          <button type="submit">Show</button>
        </form>
      )}
      <Repairs from={repairs} />
      <Loaded from={summary}>
        {({ listing }) =>
          chosen ? (
            <div class="split">
              <Groups groups={groups} chosen={chosen.group} tenant={tenant} />
              <GroupPanel
                key={`${listing} ${chosen.group}`}
                listing={listing}
                group={chosen}
                rate={rate}
                onRate={setRate}
                onBegun={repairs.reload}
              />
            </div>
          ) : (
            <Empty title={tenant ? `No dead letters of ${tenant}` : 'No dead letters'}>
              A delivery lands here when it is rejected or has used up its attempts.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Groups({
  groups,
  chosen,
  tenant,
}: Pick<DeadSummary, 'groups'> & { chosen: string; tenant: string | undefined }): VNode {
  return (
    <nav class="menu" aria-label="Groups">
      {[...new Set(groups.map(({ subscription }) => subscription))].map((name) => (
        <Fragment key={name}>
          <h2>{name}</h2>
          {groups
            .filter(({ subscription }) => subscription === name)
            .map(({ subscription, group, error, count }) => (
              <a
                key={group}
                href={hrefOf('dead', [], { subscription, group, tenant })}
                aria-current={group === chosen ? 'page' : undefined}
              >
                <span>{error || 'No error was recorded'}</span> <strong>{figure(count)}</strong>
              </a>
            ))}
        </Fragment>
      ))}
    </nav>
  );
}
