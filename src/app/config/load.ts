import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import type { ZodType } from "zod";
import { inert } from "../../core/inert.js";
import { messageOf } from "../../core/log.js";
import { ConfigError } from "./error.js";
import { adviceOnSyntax, type ConfigPath, plainWords, problemsOf } from "./problems.js";
import { type Config, configSchema } from "./schema.js";
import { expandVariables, shieldVariables } from "./variables.js";

export const DEFAULT_FILE = "handleguard.yaml";

export { ConfigError };

/** A configuration, and the way to point at a line of it. */
export interface Loaded<T = Config> {
  config: T;
  /** `file:line: path problem`. */
  describe(path: ConfigPath, problem: string): string;
  lineOf(path: ConfigPath): number;
}

export interface LoadOptions {
  env?: Record<string, string | undefined>;
  /** Servers for which this is false are left out, so their secrets need not be set. */
  wants?(server: string, entry: unknown): boolean;
}

export function loadConfig(file: string, options: LoadOptions = {}): Loaded {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    const advice = "There is no such file. Name one with --config, or write one with `handleguard init`.";
    throw new ConfigError(`${file}: ${missing ? advice : messageOf(error)}`);
  }
  const loaded = parseConfig(text, file, options);
  return { ...loaded, config: { ...loaded.config, file: resolve(file), describe: loaded.describe } };
}

export function parseConfig(raw: string, file: string, options: LoadOptions = {}): Loaded {
  return parseYaml(configSchema, raw, file, options);
}

/** Reports all the mistakes that it can at once. */
export function parseYaml<T>(
  schema: ZodType<T>,
  raw: string,
  file: string,
  { env = process.env, wants }: LoadOptions = {},
): Loaded<T> {
  const text = shieldVariables(raw.replace(/\r\n?/g, "\n"));
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false });
  const at = (offset: number, problem: string) =>
    inert(`${file}:${lineCounter.linePos(offset).line}: ${problem}`);
  const describe = (path: ConfigPath, problem: string) => {
    const { offset, written } = locate(document, path);
    return at(offset, `${written.join(".") || "The file"} ${problem}`);
  };

  const garbled = text.search(/[\0\uFFFD]/);
  if (garbled >= 0) throw new ConfigError(at(garbled, "This is not UTF-8 text. Save the file as UTF-8."));
  // Later syntax errors mostly follow from the first.
  const [syntax] = document.errors;
  if (syntax) {
    const line = text.split("\n")[lineCounter.linePos(syntax.pos[0]).line - 1] ?? "";
    throw new ConfigError(at(syntax.pos[0], adviceOnSyntax(syntax, line)));
  }
  // A file that was cut off while it was saved must not pass for one that asks for the defaults.
  if (text.trim() === "") throw new ConfigError(at(0, "The file is empty."));

  const missing = expandVariables(document, env);
  const settings = settingsOf(document, wants, at);
  const unset = missing.filter(({ offset }) => {
    const server = serverAt(document, offset);
    return !wants || server === undefined || Object.hasOwn(settings.servers ?? {}, server);
  });
  if (unset.length > 0)
    throw new ConfigError(unset.map(({ offset, problem }) => at(offset, problem)).join("\n"));

  const parsed = schema.safeParse(settings, { error: plainWords });
  const lineOf = (path: ConfigPath) => lineCounter.linePos(locate(document, path).offset).line;
  if (parsed.success) return { config: parsed.data, describe, lineOf };
  const problems = problemsOf(parsed.error).map(({ path, problem }) => describe(path, problem));
  throw new ConfigError([...new Set(problems)].join("\n"));
}

function settingsOf(
  document: Document,
  wants: LoadOptions["wants"],
  at: (offset: number, problem: string) => string,
): { servers?: object } {
  try {
    const settings = document.toJS() ?? {};
    if (!wants || !isMap(document.get("servers"))) return settings;
    return {
      ...settings,
      servers: Object.fromEntries(
        Object.entries(settings.servers).filter(([name, entry]) => wants(name, entry)),
      ),
    };
  } catch (error) {
    throw new ConfigError(at(0, messageOf(error)));
  }
}

/** The name of the server in whose entry an offset lies. */
function serverAt(document: Document, offset: number): string | undefined {
  const servers = isMap(document.contents) && document.get("servers");
  const holds = (node: unknown) =>
    isNode(node) && !!node.range && node.range[0] <= offset && offset < node.range[2];
  const entry = isMap(servers) ? servers.items.find(({ value }) => holds(value)) : undefined;
  return isScalar(entry?.key) ? String(entry.key.value) : undefined;
}

/** Where the deepest part of `path` that the file has begins, and the path as the file spells it. */
function locate(document: Document, path: ConfigPath): { offset: number; written: string[] } {
  let node: unknown = document.contents;
  let offset = 0;
  const written: string[] = [];
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    // A list may be written as its one item.
    if (typeof step === "number" && !isSeq(node)) continue;
    written.push(String(step));
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const found = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (isNode(found)) offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : found;
  }
  return { offset, written };
}
