import { codes } from '../../adapters/errors/codes.ts';
import type { ValueMap } from '../../adapters/values/value.ts';
import type { Findings } from '../app/findings.ts';
import { attemptIfSet } from '../config/lint-outbound-http.ts';
import type { Section } from '../config/section.ts';
import { Template, type Vocabulary } from '../templates/template.ts';
import { type Notification, payloadOf } from './notification.ts';

const VOCABULARY: Vocabulary = new Map([
  ['payload', undefined],
  ['event', ['id', 'source', 'app']],
]);

export function variablesOf(notification: Notification): { payload: ValueMap; event: ValueMap } {
  const { id, source, app } = notification;
  return { payload: payloadOf(notification), event: { id, source, app } };
}

/** Gives the template that a setting holds, compiled on first use. Its `${…}` is no placeholder. */
export function templateSetting(section: Section, name: string): () => Template | undefined {
  let template: Template | undefined;
  return () => {
    if (template || !section.isWritten(name)) return template;
    const text = section.config.raw(section.key(name));
    if (typeof text === 'object')
      throw section.error(name, "must be a text; put it in quotes if it starts with '['", codes.badValue);
    template = Template.inline(String(text), section.placeOf(name));
    return template;
  };
}

export function lintTemplate(compile: () => Template | undefined, findings: Findings): void {
  for (const problem of attemptIfSet(findings, compile)?.unknownVariables(VOCABULARY) ?? [])
    findings.add('warning', problem);
}
