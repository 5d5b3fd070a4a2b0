import type { AnyStateMachine, AnyStateNode } from 'xstate';

function edgesOf(state: AnyStateNode): string[] {
  const labelsByTarget = new Map<string, string[]>();
  for (const { eventType, description, target } of [
    ...[...state.transitions.values()].flat(),
    ...(state.always ?? []),
  ]) {
    const to = target?.[0];
    // Mermaid cannot draw an arrow from a state to its own child; such a transition applies to every child.
    if (!to || to.parent === state) continue;
    labelsByTarget.set(to.key, [...(labelsByTarget.get(to.key) ?? []), description ?? eventType]);
  }
  return [...labelsByTarget].map(
    ([to, labels]) => `${state.key} --> ${to}${labels.join('') ? `: ${labels.join(', ')}` : ''}`,
  );
}

/** What a compound state handles without leaving itself, as the lines of a note. */
function innerEventsOf(state: AnyStateNode): string[] {
  return [...state.transitions.values()].flat().flatMap(({ eventType, target }) => {
    const to = target?.[0];
    if (to && to.parent !== state) return [];
    return to ? `${eventType} enters ${to.key}` : `${eventType} stays`;
  });
}

function linesOf(parent: AnyStateNode): string[] {
  const lines = [`[*] --> ${parent.initial.target[0]?.key}`];
  for (const state of Object.values(parent.states)) {
    if (state.type === 'compound') {
      lines.push(`state ${state.key} {`, ...linesOf(state).map((line) => `  ${line}`), '}');
      lines.push(`note right of ${state.key}`, ...innerEventsOf(state).map((line) => `  ${line}`), 'end note');
    }
    lines.push(...edgesOf(state));
    if (state.type === 'final') lines.push(`${state.key} --> [*]`);
  }
  return lines;
}

/** A machine's definition as a Mermaid state diagram. */
export function mermaidChart(machine: AnyStateMachine): string {
  return ['stateDiagram-v2', ...linesOf(machine.root).map((line) => `  ${line}`)].join('\n');
}
