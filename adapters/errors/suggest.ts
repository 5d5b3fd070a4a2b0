import { distance } from 'fastest-levenshtein';

const simplified = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');

function ranked(name: string, candidates: Iterable<string>): { candidate: string; edits: number } | undefined {
  const wanted = simplified(name.slice(0, 200));
  return [...candidates]
    .map((candidate) => ({ candidate, edits: distance(wanted, simplified(candidate)) }))
    .sort((a, b) => a.edits - b.edits)[0];
}

export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  return ranked(name, candidates)?.candidate;
}

/** The candidate that `name` is probably a misspelling of. */
export function nearMiss(name: string, candidates: Iterable<string>): string | undefined {
  const best = ranked(name, candidates);
  if (!best) return undefined;
  const sameLetters = [...simplified(name)].sort().join() === [...simplified(best.candidate)].sort().join();
  const allowed = best.candidate.length > 5 || sameLetters ? 2 : 1;
  return best.edits <= allowed ? best.candidate : undefined;
}

/** A sentence to append to a message about an unknown `name`, with its leading space. */
export function suggestion(name: string, candidates: Iterable<string>): string {
  const all = [...candidates];
  const meant = nearMiss(name, all);
  if (meant !== undefined) return ` Did you mean '${meant}'?`;
  if (all.length === 0) return '';
  return ` Available: ${all.slice(0, 12).join(', ')}${all.length > 12 ? ', …' : ''}.`;
}
