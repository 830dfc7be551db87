import { distance } from 'fastest-levenshtein';

const MOST_LISTED = 20;

/** A sentence that points from a wrong name to the right one, or lists the choices when none is near. */
export function suggest(wrong: string, choices: Iterable<string>): string {
  const ranked = [...new Set(choices)]
    .map((choice) => ({ choice, gap: distance(wrong.slice(0, 200).toLowerCase(), choice.toLowerCase()) }))
    .sort((a, b) => a.gap - b.gap);
  const nearest = ranked[0];
  if (!nearest) return 'There is none to choose from.';
  if (nearest.gap <= Math.max(2, wrong.length / 4)) return `Did you mean "${nearest.choice}"?`;
  const listed = ranked.slice(0, MOST_LISTED).map(({ choice }) => choice);
  return `Choose from: ${listed.sort().join(', ')}${ranked.length > MOST_LISTED ? ' and others' : ''}.`;
}
