import { DAY, HOUR, MINUTE, SECOND } from "../core/duration.js";
import { Refusal } from "../core/refusal.js";

export const DEFAULT_TTL_MS = 30 * MINUTE;
export const DEFAULT_MAX_AGE_MS = 24 * HOUR;
/** How long after its end the owner is still told what became of a handle. */
export const REMEMBERED_MS = DAY;

export type Ending = "expired" | "closed" | "revoked" | "superseded" | "lost";

/** Times are the store's, in epoch milliseconds. */
export interface Lifetime {
  createdAt: number;
  usedAt: number;
  /** Idle limit. */
  ttlMs: number;
  /** Absolute limit. */
  maxAgeMs: number;
  ended?: { how: Ending; at: number };
  /** Between two uses. Unset until the first use. */
  longestPauseMs?: number;
  /** When its owner first tried to use it after it had expired. */
  lateAt?: number;
}

export function expiresAt(life: Lifetime): number {
  return Math.min(life.usedAt + life.ttlMs, life.createdAt + life.maxAgeMs);
}

export function endsAt(life: Lifetime): number {
  return life.ended?.at ?? expiresAt(life);
}

/** With its idle time restarted. */
export function usedAt<L extends Lifetime>(life: L, now: number): L {
  const pause = Math.max(0, now - life.usedAt);
  return { ...life, usedAt: life.usedAt + pause, longestPauseMs: Math.max(life.longestPauseMs ?? 0, pause) };
}

/** Whether a use is worth a write. One that would gain next to nothing is not, so a busy handle costs few. */
export function isWorthRenewing(life: Lifetime, now: number): boolean {
  return life.longestPauseMs === undefined || now - life.usedAt >= Math.min(life.ttlMs / 100, SECOND);
}

export function statusOf(life: Lifetime, now: number): "live" | Ending {
  return life.ended?.how ?? (now < endsAt(life) ? "live" : "expired");
}

/** How long from `now` the store should keep the record. */
export function keepFor(life: Lifetime, now: number): number {
  return Math.max(1, endsAt(life) + REMEMBERED_MS - now);
}

/** A kind of handle, as its errors name it. */
export interface Named {
  name: string;
  /** The tool that makes a new one. */
  mintWith?: string;
}

/** The one answer for a handle that is another's and for one that never existed. */
export function unknownHandle({ name }: Named): Refusal {
  const message = `This ${name} is not one of yours. Use one that was returned to you, copied exactly, or create a new one.`;
  return new Refusal("handle_unknown", message, { kind: name });
}

const ENDINGS = {
  expired: ["handle_expired", "has expired"],
  closed: ["handle_closed", "was closed"],
  revoked: ["handle_closed", "was revoked"],
  superseded: ["handle_superseded", "was replaced by a newer one, which the last change returned"],
  lost: ["handle_lost", "was lost when the process that held it stopped"],
} as const;

function mintAdvice(tool: string): string {
  return `Call ${tool} for a new one.`;
}

/** A refusal's text for a client that knows the minting tool by another name. */
export function withMintTool(text: string, tool: string, shown: string): string {
  return text.replace(mintAdvice(tool), () => mintAdvice(shown));
}

/** For the owner only. */
export function endedHandle({ name, mintWith }: Named, how: Ending): Refusal {
  const [code, what] = ENDINGS[how];
  const startOver = mintWith ? mintAdvice(mintWith) : "Create a new one.";
  const remedy = how === "superseded" ? "Call again with that one." : startOver;
  return new Refusal(code, `This ${name} ${what}. ${remedy}`, { kind: name, mintWith });
}
