/** The zone's one name, whichever alias is given. It may be an older spelling: Asia/Calcutta for Asia/Kolkata. */
export function canonicalZone(name: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

export function processZone(): string {
  const name: string | undefined = new Intl.DateTimeFormat('en-US').resolvedOptions().timeZone;
  if (name && name !== 'Etc/Unknown') return name;
  // TZ is empty, unknown or a POSIX rule such as JST-9, so only the offset is known. Etc/ zones count westwards.
  const hoursWest = new Date().getTimezoneOffset() / 60;
  return canonicalZone(`Etc/GMT${hoursWest < 0 ? '' : '+'}${hoursWest}`) ?? 'UTC';
}
