import { codes } from '../../adapters/errors/codes.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { isList } from '../../adapters/values/value.ts';
import type { Config } from '../config/config.ts';
import { Section } from '../config/section.ts';
import { claimOf, type Principal } from './principal.ts';

export const POLICIES = ['tesseraql', 'security', 'policies'];

/** Whether a caller is let in. */
export type Policy = (principal: Principal) => boolean;

function readRule(rule: Section, appName: string): Policy {
  const { config } = rule;
  const kind = config.keys(rule.key()).join();
  if (kind === 'role') {
    const role = rule.required('role');
    return ({ roles }) => roles.includes(role);
  }
  if (kind === 'permission') {
    const permission = rule.required('permission');
    if (!permission.startsWith(`${appName}.`))
      throw rule.error('permission', `must start with '${appName}.', the app's own name`, codes.foreignPermission);
    return ({ permissions }) => permissions.includes(permission);
  }
  if (kind !== 'claim') throw config.error(codes.badValue, rule.key(), 'must have one of role, permission and claim');
  const [name, wanted] = [rule.at('claim').required('name'), rule.at('claim').required('value')];
  return ({ claim }) => {
    const value = claimOf(claim, name);
    return (isList(value) ? value : [value]).some((item) => item !== null && textOf(item) === wanted);
  };
}

export function readPolicy(config: Config, id: string, appName: string): Policy {
  const policy = new Section(config, [...POLICIES, id], codes.badValue);
  // A condition that went unread would let in more callers than its author means to.
  const stranger = config.keys(policy.key()).find((key) => key !== 'anyOf' && key !== 'description');
  if (stranger) throw policy.error(stranger, "is no setting. A policy has only 'anyOf'");
  const written = config.raw(policy.key('anyOf'));
  if (!Array.isArray(written)) throw policy.error('anyOf', 'must be a list of rules');
  const rules = written.map((_, i) => readRule(policy.at('anyOf', String(i)), appName));
  return (principal) => rules.some((rule) => rule(principal));
}
