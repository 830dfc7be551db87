// A page of dead letters, each with what has become of it.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { DeadPage, LetterState } from '../answers.js';
import { counted, figure } from './format.js';
import { useAnswer } from './hooks.js';
import { Json, Loaded, Pill, SubjectLink, TraceLink, When } from './parts.js';
import { titleOf } from './tasks.js';

interface Selection {
  /** Event ids, from any page. */
  readonly selected: ReadonlySet<string>;
  select(ids: ReadonlySet<string>): void;
}

interface LettersProps {
  readonly page: DeadPage;
  readonly selection?: Selection | undefined;
  onOffset(offset: number): void;
}

export function Letters({ page, selection, onOffset }: LettersProps): VNode {
  const { letters, offset, pageSize, total } = page;
  const last = Math.floor((total - 1) / pageSize) * pageSize;
  const turn = (text: string, to: number): VNode => (
    <button type="button" class="small" aria-disabled={to === offset} onClick={() => onOffset(to)}>
      {text}
    </button>
  );
  return (
    <>
      <div class="row between paging">
        {selection && (
          <span class="row">
            <Tick letters={letters} selection={selection} label="Select this page" /> This page
          </span>
        )}
        <span class="faint">
          {figure(offset + 1)}–{figure(offset + letters.length)} of {figure(total)}
        </span>
        {last > 0 && (
          <span class="row">
            {turn('First', 0)}
            {turn('Previous', Math.max(0, offset - pageSize))}
            {turn('Next', Math.min(last, offset + pageSize))}
            {turn('Last', last)}
          </span>
        )}
      </div>
      <ul class="list letters">
        {letters.map((letter) => (
          <li key={letter.eventId}>
            {selection && (
              <Tick
                letters={[letter]}
                selection={selection}
                label={`Select ${letter.subject ?? letter.eventId}${letter.tenant ? ` of ${letter.tenant}` : ''}`}
              />
            )}
            <Letter {...letter} />
          </li>
        ))}
      </ul>
    </>
  );
}

function Tick({
  letters,
  selection,
  label,
}: {
  letters: readonly LetterState[];
  selection: Selection;
  label: string;
}): VNode {
  const ids = letters.filter(({ outcome }) => outcome === 'dead').map(({ eventId }) => eventId);
  const isOn = ids.length > 0 && ids.every((id) => selection.selected.has(id));
  const others = (): string[] => [...selection.selected].filter((id) => !ids.includes(id));
  return (
    <input
      type="checkbox"
      aria-label={label}
      disabled={ids.length === 0}
      checked={isOn}
      onChange={() => selection.select(new Set([...others(), ...(isOn ? [] : ids)]))}
    />
  );
}

function Letter(letter: LetterState): VNode {
  const { eventId, eventType = 'An unreadable event', subject, diedAt, attempts, error, outcome, detail } = letter;
  const [wasOpened, setOpened] = useState(false);
  const hasDeadRow = ['dead', 'queued', 'failed again'].includes(outcome);
  return (
    <div class="letter">
      <div class="row">
        <strong>
          <SubjectLink subject={subject} tenant={letter.tenant} />
        </strong>
        <TraceLink id={eventId}>{titleOf({ type: eventType })}</TraceLink>
        <span class="faint died">
          <When time={diedAt} />, {counted(attempts, 'attempt')}
        </span>
        <Pill text={outcome} />
      </div>
      <details onToggle={() => setOpened(true)}>
        <summary class="detail">
          {detail ?? `${hasDeadRow ? '' : 'It had failed with: '}${error ?? 'no recorded error'}`}
        </summary>
        {wasOpened &&
          (hasDeadRow ? <Stored {...letter} /> : <p class="note">It is no longer dead. Its trace has the event.</p>)}
      </details>
      {outcome === 'failed again' && <p class="note">Reload the list to act on it again.</p>}
    </div>
  );
}

function Stored({ subscription, eventId: id }: LetterState): VNode {
  const stored = useAnswer<{ error: string | undefined; event: unknown }>('dead/event', { subscription, id });
  return <Loaded from={stored}>{({ error, event }) => <Json value={{ error, event }} />}</Loaded>;
}
