import type { VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { ShownRun, ShownTool } from '../../operator/runs.js';
import { counted, span } from './format.js';
import { AboutApp, useAction, useLive } from './hooks.js';
import { Alert, Confirm, Failure, Heading, Json, Loaded, Panel, Pill, TraceLink, toneOf, When } from './parts.js';
import { post } from './requests.js';
import { hrefOf, type Route } from './routes.js';
import { Tenant } from './tenants.js';
import { Line, type Scale } from './timeline.js';

const MOST_ALERTS = 10;

export function RunView({ path: [workflow = '', id = ''], query: { tenant } }: Route): VNode {
  const run = useLive<ShownRun>('run', { workflow, id, tenant });
  const { readOnly } = useContext(AboutApp);
  const cancelling = useAction();
  const [isAsking, setAsking] = useState(false);
  function answer(isYes: boolean): void {
    setAsking(false);
    if (isYes) cancelling.run(() => post('run/cancel', { workflow, id, tenant }).then(run.reload));
  }
  const mayCancel = !readOnly && ['running', 'waiting'].includes(run.data?.status ?? '');
  return (
    <>
      <Heading title={`${workflow} ${id}`} lead={run.data ? <Standing {...run.data} /> : 'A run of a workflow.'}>
        {mayCancel && (
          <button type="button" onClick={() => setAsking(true)}>
            Cancel run
          </button>
        )}
      </Heading>
      {isAsking && (
        <Confirm title={`Cancel ${workflow} ${id}?`} yes="Cancel the run" onAnswer={answer}>
          It starts nothing new, and runs its undos, last first. This is final.
        </Confirm>
      )}
      <Failure of={cancelling} />
      <Loaded from={run}>{(data) => <Details {...data} />}</Loaded>
    </>
  );
}

function Standing({ tenant, status, stuck, hasEnded, startedAt, startEventId, version }: ShownRun): VNode {
  return (
    <>
      <Tenant name={tenant} /> <Pill text={status} /> {stuck && !hasEnded && <Pill text="stuck" />} Started{' '}
      <When time={startedAt} />
      {version !== undefined && ` on version ${version}`}.{' '}
      {startEventId && <TraceLink id={startEventId}>Trace its first event</TraceLink>}
    </>
  );
}

function Details(run: ShownRun): VNode {
  const { workflow, tools, dead, error, result, standsAt, mailbox, untaken, toolCount, mailboxCount } = run;
  const start = Date.parse(run.startedAt);
  const last = Math.max(start, ...tools.map(({ beganAt, endedAt }) => Date.parse(endedAt ?? beganAt)));
  // An open tool needs some room after the last thing that happened.
  const room = tools.some(({ outcome }) => outcome === 'open') ? Math.max(1, (last - start) / 3) : 0;
  return (
    <>
      {dead.slice(0, MOST_ALERTS).map((task) => (
        <Alert key={task.eventId} title={titleOf(run, task)}>
          {task.error} <a href={hrefOf('dead', [], { subscription: workflow })}>Dead letters</a>
        </Alert>
      ))}
      {dead.length > MOST_ALERTS && <p class="faint">It has {dead.length - MOST_ALERTS} more dead letters.</p>}
      {error && <Alert title={`It was refused: ${error.code}`}>{error.message}</Alert>}
      {toolCount > tools.length && (
        <p class="faint">
          These are {tools.length} of its {counted(toolCount, 'tool')}: those that are open, and the latest.{' '}
          <code>eventspine runs show --json</code> gives them all.
        </p>
      )}
      {tools.length > 0 && (
        <ol class="card timeline" aria-label="Steps">
          {tools.map((tool) => (
            <Step key={tool.name} tool={tool} scale={{ start, end: last + room }} />
          ))}
        </ol>
      )}
      <div class="panels">
        <Panel title="Waits for">{standsAt ? <p>{standsAt}</p> : <p class="faint">Nothing. It has ended.</p>}</Panel>
        <Panel title="Mailbox">
          {mailbox.length === 0 && <p class="faint">No event waits to be taken.</p>}
          {mailbox.map(({ id, type, time }) => (
            <p key={id}>
              <TraceLink id={id}>{type}</TraceLink> <When time={time} />
            </p>
          ))}
          {mailboxCount > mailbox.length && <p class="faint">And {mailboxCount - mailbox.length} more.</p>}
          {untaken.count > 0 && <p class="faint">It left {counted(untaken.count, 'event')} untaken.</p>}
          {untaken.latest.map(({ id, type }) => (
            <p key={id}>
              <TraceLink id={id}>{type}</TraceLink>
            </p>
          ))}
        </Panel>
        <Undos {...run} />
      </div>
      {result !== undefined && (
        <Panel title="Result">
          <Json value={result} />
        </Panel>
      )}
    </>
  );
}

function titleOf({ hasEnded, standsAt }: ShownRun, { tool, item }: ShownRun['dead'][number]): string {
  if (hasEnded) return 'It has ended, and left a dead letter';
  return tool ? `It is stuck at "${tool}"${item ? `, on ${item}` : ''}` : `It is stuck: ${standsAt}`;
}

function Undos({ status, undos, undoing, undoName, skippedUndos, tools }: ShownRun): VNode {
  const running = undoName === undefined ? `Number ${undoing}` : `Number ${undoing}, "${undoName}",`;
  return (
    <Panel title="Undos">
      <p class={undos === 0 ? 'faint' : ''}>
        It has registered {counted(undos, 'undo')}.{undoing !== undefined && ` ${running} is running.`}
        {status === 'terminated' && undos > 0 && ' It was terminated, so no more of them run.'}
        {skippedUndos > 0 && ` An operator skipped ${skippedUndos}.`}
      </p>
      {tools
        .filter(({ undo }) => undo)
        .map(({ name, outcome }) => (
          <p key={name}>
            {name} <Pill text={outcome} />
          </p>
        ))}
    </Panel>
  );
}

function Step({ tool, scale }: { tool: ShownTool; scale: Scale }): VNode {
  const { name, kind, undo, outcome, beganAt, endedAt, value, refusal, activity } = tool;
  const from = Date.parse(beganAt);
  const end = endedAt === undefined ? undefined : Date.parse(endedAt);
  const since = (
    <>
      since <When time={beganAt} />
    </>
  );
  return (
    <Line
      scale={scale}
      from={from}
      to={end ?? 'open'}
      tone={toneOf(outcome)}
      figure={end === undefined ? since : span(end - from)}
    >
      <details>
        <summary>
          <strong>{name}</strong> <span class="faint">{undo ? `${kind} in an undo` : kind}</span>{' '}
          <Pill text={outcome} />
        </summary>
        <Json value={{ beganAt, endedAt, value, refusal }} />
      </details>
      {refusal && <p class="detail">{refusal.message}</p>}
      {activity && <p class="faint">{activity}</p>}
    </Line>
  );
}
