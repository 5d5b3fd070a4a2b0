import type { SqlSyntax } from '../sql/lexer.ts';

const DOLLAR_TAG = String.raw`\$(?:[\p{L}_][\p{L}\p{N}_]*)?\$`;

export const postgresSyntax: SqlSyntax = {
  string: new RegExp(
    String.raw`(?:'[^']*')+(?!')|[eE]'[^'\\]*(?:(?:\\.|'')[^'\\]*)*'(?!')|(${DOLLAR_TAG}).*?\1`,
    'suy',
  ),
  quotedIdentifier: /(?:"[^"]*")+(?!")/y,
  opening: new RegExp(`['"]|[eE]'|${DOLLAR_TAG}`, 'uy'),
  nestedComments: true,
};
