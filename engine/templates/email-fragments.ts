// Tables and inline styles, since many mail programs drop style sheets and lay out little else reliably.
const FONT = "font-family:-apple-system,'Segoe UI',Helvetica,Arial,sans-serif";
const TABLE = 'role="presentation" cellpadding="0" cellspacing="0" border="0"';
const [INK, MUTED, RULE, WASH, ACCENT] = ['#1f2933', '#5f6b7a', '#d9dee5', '#f3f5f8', '#1d4ed8'];
const TONES = [
  ['Info', '#1e40af', '#e3edff'],
  ['Success', '#166534', '#e0f6e7'],
  ['Warning', '#854d0e', '#fdf3d0'],
  ['Error', '#991b1b', '#fde5e5'],
] as const;

const LAYOUT = `<th:block th:fragment="hcLayout(title, preheader, content)"><!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title th:text="\${title}"></title>
</head>
<body style="margin:0;padding:0;background:${WASH}">
<div style="display:none;max-height:0;overflow:hidden;mso-hide:all" th:text="\${preheader}"></div>
<table ${TABLE} width="100%"><tr><td align="center" style="padding:24px 12px">
<table ${TABLE} width="600" style="width:100%;max-width:600px;background:#ffffff"><tr>
<td align="left" style="padding:32px;${FONT};font-size:15px;line-height:1.5;color:${INK}" th:insert="\${content}"></td>
</tr></table>
</td></tr></table>
</body>
</html></th:block>`;

const paragraph = (name: string, tag: string, style: string): string =>
  `<${tag} th:fragment="${name}(text)" style="${FONT};${style}" th:text="\${text}"></${tag}>`;

const button = (name: string, ink: string, fill: string): string =>
  `<table th:fragment="${name}(href, label)" ${TABLE} style="margin:0 0 16px"><tr>
<td bgcolor="${fill}" style="border:1px solid ${ACCENT};border-radius:6px;padding:10px 20px">
<a style="${FONT};font-weight:600;color:${ink};text-decoration:none" th:href="\${href}" th:text="\${label}"></a>
</td></tr></table>`;

const badge = (tone: string, ink: string, fill: string): string =>
  `<span th:fragment="hcBadge${tone}(label)" th:text="\${label}"
 style="display:inline-block;padding:2px 10px;border-radius:10px;font-size:12px;color:${ink};background:${fill}"></span>`;

const alert = (tone: string, ink: string, fill: string): string =>
  `<table th:fragment="hcAlert${tone}(title, text)" ${TABLE} width="100%" style="margin:0 0 16px"><tr>
<td style="padding:12px 16px;border-left:4px solid ${ink};${FONT};color:${ink};background:${fill}">
<div style="font-weight:600" th:text="\${title}"></div>
<div th:text="\${text}"></div>
</td></tr></table>`;

const CELL = `padding:6px 12px 6px 0;border-bottom:1px solid ${RULE};${FONT}`;

const PARTS = [
  paragraph('hcHeading', 'h1', `margin:0 0 16px;font-size:24px;line-height:1.25;color:${INK}`),
  paragraph('hcSubheading', 'h2', `margin:24px 0 8px;font-size:18px;line-height:1.3;color:${INK}`),
  paragraph('hcText', 'p', `margin:0 0 16px;color:${INK}`),
  paragraph('hcTextMuted', 'p', `margin:0 0 16px;font-size:13px;color:${MUTED}`),
  paragraph('hcFooter', 'p', `margin:24px 0 0;font-size:12px;color:${MUTED}`),
  button('hcButton', '#ffffff', ACCENT),
  button('hcButtonSecondary', ACCENT, '#ffffff'),
  `<a th:fragment="hcLink(href, label)" style="color:${ACCENT}" th:href="\${href}" th:text="\${label}"></a>`,
  badge('', INK, WASH),
  ...TONES.flatMap(([tone, ink, fill]) => [badge(tone, ink, fill), alert(tone, ink, fill)]),
  `<table th:fragment="hcPanel(content)" ${TABLE} width="100%" style="margin:0 0 16px"><tr>
<td style="padding:16px;border:1px solid ${RULE};${FONT};background:${WASH}" th:insert="\${content}"></td>
</tr></table>`,
  `<table th:fragment="hcKvTable(rows)" ${TABLE} width="100%" style="margin:0 0 16px">
<tr th:each="row : \${rows}">
<td valign="top" style="${CELL};color:${MUTED}" th:text="\${row.key}"></td>
<td valign="top" style="${CELL};color:${INK}" th:text="\${row.value}"></td>
</tr></table>`,
  `<hr th:fragment="hcSeparator" style="margin:24px 0;border:0;border-top:1px solid ${RULE}">`,
];

/** By path. An app's file of the same path under `templates/` replaces one. */
export const BUILT_IN_FILES: ReadonlyMap<string, string> = new Map([
  ['tql/email/hc-email-layout.html', LAYOUT],
  ['tql/email/hc-email.html', PARTS.join('\n')],
]);
