import { fromHost } from '../../adapters/values/host-values.ts';
import { Exact } from '../../adapters/values/value.ts';
import { evaluate } from '../../engine/expressions/evaluate.ts';
import { parseExpression } from '../../engine/expressions/parse-expression.ts';

export const whole = (text) => new Exact('bigint', text);
export const decimal = (text) => new Exact('decimal', text);

export const resultOf = (source, context = {}) => evaluate(parseExpression(source), fromHost(context));
