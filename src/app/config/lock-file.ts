import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { inert } from "../../core/inert.js";
import { NestingError, parseJson } from "../../core/json.js";
import { messageOf } from "../../core/log.js";
import { type Lock, parseLock } from "../../guard/catalog/lock.js";
import { ConfigError, errorAt } from "./error.js";
import type { Config } from "./schema.js";

/** The absolute path of the lock file that a configuration names. */
export function lockPathOf({ lock, file }: Pick<Config, "lock" | "file">): string | undefined {
  return lock && resolve(file ? dirname(file) : ".", lock);
}

/** A lock file that is named and cannot be read is an error: going on without it would accept anything. */
export function configuredLock(config: Pick<Config, "lock" | "file" | "describe">): Lock | undefined {
  const path = lockPathOf(config);
  try {
    return path === undefined ? undefined : readLock(path);
  } catch (error) {
    throw errorAt(config, "lock", `cannot be used. ${messageOf(error)}`);
  }
}

export function readLock(file: string): Lock {
  if (!existsSync(file))
    throw new ConfigError(`${file}: There is no such lock file. Write it with \`handleguard pins lock\`.`);
  try {
    return parseLock(jsonOf(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file))));
  } catch (error) {
    const isEncoding = (error as NodeJS.ErrnoException).code === "ERR_ENCODING_INVALID_ENCODED_DATA";
    const problem = isEncoding ? "This is not UTF-8 text. Save the file as UTF-8." : messageOf(error);
    throw new ConfigError(inert(`${file}: ${problem}`, 2000));
  }
}

function jsonOf(text: string) {
  if (text.trim() === "") throw new Error("The file is empty.");
  if (/^<{7} /m.test(text)) throw new Error("The file has an unresolved merge conflict.");
  try {
    // Checks the nesting first. Pins then spell numbers as doubles.
    parseJson(text);
    return JSON.parse(text);
  } catch (error) {
    if (error instanceof NestingError) throw error;
    const offset = /at position (\d+)/.exec(messageOf(error))?.[1];
    const where = offset ? `Line ${text.slice(0, Number(offset)).split(/\r\n?|\n/).length}` : "The file";
    throw new Error(`${where} is not valid JSON: ${messageOf(error)}`);
  }
}
