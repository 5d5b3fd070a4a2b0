export const MAX_PAYLOAD_BYTES = 1024 * 1024;
export const MAX_KEY_LENGTH = 400;

/** Of the commits within this time, only the first signals. */
export const SIGNAL_WINDOW_MS = 10;
