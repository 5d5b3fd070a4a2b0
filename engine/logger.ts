/** The part of a logger that Daybook uses. `console` and pino both fit. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

export const stderrWarnings: Logger = {
  info: () => {},
  warn: (message) => void process.stderr.write(`daybook: ${message}\n`),
};
