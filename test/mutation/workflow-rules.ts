// npm run mutate:workflows
// Takes one rule at a time out of the real workflow code, and fails unless the unit tests notice.
import { removeRules } from './rules.js';

/** The rule, a file of lib/runtime/workflows, the text to replace, and what replaces it. */
const EDITS = [
  ['A name is used once', 'replay', 'if (this.reached.has(name)) {', 'if (false) {'],
  ['A name keeps its kind of tool', 'replay', 'if (stored !== kind)', 'if (false)'],
  [
    'The tool that finished first answers first',
    'replay',
    '(entry?.order ?? Infinity) < (first?.order ?? Infinity)',
    'entry?.order && !first',
  ],
  ['A name that is not reached stops the run', 'replay', 'if (missed) throw', 'if (false) throw'],
  ['A run keeps its version', 'engine', 'version: workflow.version, ', ''],
  ['Older code waits for a newer run', 'commit-turn', 'version > workflow.version', 'false'],
  ['A promise of its own fails the turn', 'turn', 'if (!first) {', "if (!first) return 'waiting';\nif (!first) {"],
  ["The tools' promises are handled", 'replay', 'answer.catch(() => undefined);', ''],
  ['A refusal is thrown into run', 'commit-stage', '!(hasNothingToDo || isRejection(error))', '!isRejection(error)'],
  [
    "Only a step's refusal is thrown into run",
    'commit-stage',
    'isUndo || !(hasNothingToDo || isRejection(error))',
    'isUndo',
  ],
  ["Only a call's refusal is thrown into run", 'engine', 'found.isUndo || !isRejection(error)', 'found.isUndo'],
  ['A call that is out of attempts is dead', 'requests', "options.onFailure === 'throw'", 'true'],
  ['A refused step is taken back', 'commit-stage', "restore('checked');", ''],
  ["A refused step's reads are checked", 'commit-stage', "restore('checked');", "restore('forgotten');"],
  ['A step reads the markers that it claims', 'commit-stage', 'await unit.settleUniqueValues();', ''],
  ['A turn that stops commits what it brought', 'commit-turn', 'if (!hasChanged()) throw error;', 'throw error;'],
  ['A later attempt does not replay', 'commit-turn', 'attempt.number === 1 && !attempt.suspect', 'true'],
  ['A call outlasts the conflicts after it', 'commit-turn', 'tries <= MAX_TRIES_WITH_TURN', 'true'],
  ['Calls that have begun are waited for', 'turn', "replay.entries.has(name))) return 'waiting';", 'false)) return 0;'],
  ['An ending run stops paging', 'each', 'journal.ending && entry.undo === undefined', 'false'],
  ['The decision to unwind is final', 'turn', 'if (isMain && journal.ending) {', 'if (false) {'],
  ['A cancel leaves an ending run alone', 'control', 'if (!journal.ending) ', ''],
  [
    'An undo with nothing to do is done',
    'commit-stage',
    'isUndo && (hasNothingToDo || error instanceof AlreadyDeleted)',
    'false',
  ],
  ["An undo's refused step is not recorded", 'commit-stage', 'if (isUndo || !(', 'if (!('],
  ["An undo's refused call is not recorded", 'engine', 'found.isUndo || !isRejection(error)', '!isRejection(error)'],
  [
    'An early event is kept',
    'mailbox',
    'journal.mailbox.push(event);',
    'if (journal.start) journal.mailbox.push(event);',
  ],
  ['The oldest letter wins', 'turn', 'of this.journal.mailbox)', 'of this.journal.mailbox.toReversed())'],
  ['An event that is left is untaken', 'commit-turn', 'hasEnded(journal) || brought', 'hadEnded || brought'],
  ['A wait is alone', 'turn', 'checkWaitIsAlone(code, pending);', ''],
  ['The window of items is bounded', 'each', 'paging.open.length + PAGE <= WINDOW', 'true'],
  ['A dead item leaves the window', 'each', "row?.status === 'dead' ? 'dead' : 'open'", "'open'"],
  ['A dead item holds up the end', 'each', 'open.length + dead.length === 0', 'open.length === 0'],
  ['Looks grow rarer', 'each', '2 * waitedMs', 'MINUTE'],
  ["An item's keys follow from its id", 'each', 'name, id]', 'name, id, stage.now]'],
];

removeRules('lib/runtime/workflows', ['test/runtime/workflows/*.test.ts'], EDITS);
