export const ADDRESS_HELP =
  "must be memory, or a URL that starts with redis://, rediss:// or postgres://, or be left out for SQLite in the " +
  "state folder. In a password, write characters such as / ? # and % as %2F %3F %23 and %25";

export type StoreAddress =
  | { kind: "sqlite" | "memory"; url?: undefined }
  /** `label` is safe to show. `url` may hold a password. */
  | { kind: "redis" | "postgres"; url: string; label: string };

const KINDS = new Map<string, "redis" | "postgres">([
  ["redis:", "redis"],
  ["rediss:", "redis"],
  ["postgres:", "postgres"],
  ["postgresql:", "postgres"],
]);

/** What a `store` setting names, or undefined if it names nothing. */
export function addressOf(setting: string | undefined): StoreAddress | undefined {
  if (setting === undefined) return { kind: "sqlite" };
  const text = setting.trim();
  if (text.toLowerCase() === "memory") return { kind: "memory" };
  try {
    const url = new URL(text);
    const kind = KINDS.get(url.protocol);
    decodeURIComponent(url.password);
    // With an @ further on, what passes for host and port is a user and the start of a password.
    const misread = !url.username && !url.password && /^\w+:\/\/[^/?#]*:[^@]*[/?#].*@/.test(text);
    if (!kind || misread || url.hash || url.pathname.includes("@") || !/^\w+:\/\//.test(text))
      return undefined;
    if (kind === "redis" && !/^\/?\d*$/.test(url.pathname)) return undefined;
    return { kind, url: url.href, label: `${url.protocol}//${url.host}` };
  } catch {
    return undefined;
  }
}
