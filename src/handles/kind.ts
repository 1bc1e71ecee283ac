import { DAY } from "../core/duration.js";
import type { JsonObject } from "../core/json.js";
import { DEFAULT_MAX_AGE_MS, DEFAULT_TTL_MS, type Named } from "./lifetime.js";
import type { Pattern } from "./pattern.js";

/** Keys that lead to a value. Arrays add no step; `*` is any key. */
export type KeyPath = readonly string[];

/** Where a tool's result holds a handle. */
export interface Place {
  tool: string;
  /** In `structuredContent`, or else in JSON inside the text. */
  field?: KeyPath;
  match?: Pattern;
  /** Other values stand there too, and only those that start with this are handles. */
  prefix?: string;
}

export interface Mint extends Place {
  /** The argument in which the caller chooses the name. */
  argument?: KeyPath;
}

/** A kind of handle that some server mints, as the guard in front of it knows it. */
export interface HandleKind extends Named {
  mints: readonly Mint[];
  lists: readonly Place[];
  /** Resources whose URI starts with one of these are listings too. */
  listUris: readonly string[];
  /** The arguments that take it. */
  arguments: readonly KeyPath[];
  /** Any argument value that starts with this is one. */
  prefix?: string;
  /** Finds values with that prefix in text. */
  prefixed?: Pattern;
  /** Finds it in a resource URI. */
  uri?: Pattern;
  /** If given, `arguments` and `prefix` hold in these tools only. */
  tools?: readonly string[];
  except: readonly string[];
  close: readonly string[];
  /** A tool that is safe to call for an abandoned handle. */
  cleanup?: string;
  /** Values that anyone may use without a mint. */
  public: readonly string[];
  ttlMs: number;
  maxAgeMs: number;
  alias: boolean;
  /** The state outlives the process that minted it, and every replica can reach it. */
  durable: boolean;
}

export function defineKind(name: string, settings: Partial<HandleKind> = {}): HandleKind {
  return {
    name,
    mintWith: settings.mints?.[0]?.tool,
    mints: [],
    lists: [],
    listUris: [],
    arguments: [],
    except: [],
    close: [],
    public: [],
    ttlMs: DEFAULT_TTL_MS,
    maxAgeMs: DEFAULT_MAX_AGE_MS,
    alias: false,
    durable: false,
    ...settings,
  };
}

export function isCallerNamed(kind: HandleKind): boolean {
  return kind.mints.some(({ argument }) => argument);
}

/** One of the caller's own handles. */
export interface Held {
  kind: HandleKind;
  /** Of its binding. */
  key: string;
  /** The server's own value. */
  value: string;
  /** The value as the model has it: the same, or an alias. */
  shown: string;
}

/** Where a call goes. */
export interface Site {
  /** Names the process or replica that holds the state. A restart that the host can see changes it. */
  instance: string;
  /** No other principal reaches this process. */
  ownProcess: boolean;
}

export interface Minted {
  kind: HandleKind;
  value: string;
  /** What an alias must satisfy. */
  schemas: readonly JsonObject[];
}

/** Task ids are handles that the protocol itself carries, so they are bound on every server. */
export const TASK = defineKind("task", { ttlMs: 7 * DAY, maxAgeMs: 30 * DAY });
