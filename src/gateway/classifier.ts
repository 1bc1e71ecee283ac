import { createRequire } from "node:module";
import { ConfigError } from "../config/load.js";
import { messageOf } from "../events/log.js";
import type { Classifier } from "../inspect/inspect.js";

/** Loads it at the start, so that a module which is broken stops the guard instead of flagging every result. */
export function loadClassifier(file: string): Classifier {
  let exported: { default?: unknown };
  try {
    exported = createRequire(import.meta.url)(file);
  } catch (error) {
    throw new ConfigError(`The classifier ${file} cannot be loaded: ${messageOf(error).split("\n")[0]}`);
  }
  const classifier = exported?.default ?? exported;
  if (typeof classifier !== "function")
    throw new ConfigError(`The classifier ${file} must have a function as its default export.`);
  return classifier as Classifier;
}
