import type { Section } from '../config/section.ts';
import { lintTemplate, templateSetting, variablesOf } from './channel-templates.ts';
import type { Channel } from './notification.ts';

const MAX_TITLE = 500;
const MAX_BODY = 2000;

/** Counts characters as a database does, and replaces those that it would refuse to store. */
function cut(text: string, length: number): string {
  const kept = [...text.slice(0, 2 * length)].slice(0, length);
  return kept.join('').toWellFormed().replaceAll('\0', '\uFFFD');
}

export function inboxChannel(section: Section): Channel {
  const [title, body] = [templateSetting(section, 'title'), templateSetting(section, 'body')];
  return {
    lint(findings) {
      for (const template of [title, body]) lintTemplate(template, findings);
    },
    async send(notification) {
      const variables = variablesOf(notification);
      const heading = title()?.render(variables).trim() || notification.source;
      const text = body()?.render(variables);
      return { kind: 'inbox', message: { title: cut(heading, MAX_TITLE), body: text && cut(text, MAX_BODY) } };
    },
  };
}
