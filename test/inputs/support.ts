import { Exact } from '../../adapters/values/value.ts';
import { bindInputs } from '../../engine/inputs/bind-inputs.ts';
import { compileField } from '../../engine/inputs/input-field.ts';

export const date = (text) => new Exact('date', text);
export const timestamp = (text) => new Exact('timestamp', text);

export function bind(input, params) {
  return bindInputs(new Map(Object.entries(input).map(([name, field]) => [name, compileField(field)])), params);
}

/** The bound value of one field, or `{ refused }` with the code of its field error. */
export function outcomeOf(field, value) {
  try {
    return bind({ v: field }, { v: value }).v;
  } catch (error) {
    if (error.code !== 'TQL-FIELD-2001') throw error;
    return { refused: error.details.fields[0].code };
  }
}
