/** Where handleguard reports on itself. A pino logger fits. No handle, token or state is ever passed. */
export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export const silentLog: Log = { info() {}, warn() {}, error() {} };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
