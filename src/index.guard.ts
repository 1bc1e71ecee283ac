// `handleguard/guard`: inspection and the gate, inside a server on SDK 2.5 or newer.
import type { ServerExtension } from "@modelcontextprotocol/server";
import { z } from "zod";
import { serverGateFields, toolGateFields, toolPattern, unattended, watchOnly } from "./app/config/gate.js";
import type { Classifier } from "./guard/detector/classifier.js";
import { namesAnyOf } from "./guard/own-files.js";
import { DEFAULT_POLICY } from "./guard/policy.js";
import { type Handles, handleguard } from "./index.node.js";
import { guardExtension } from "./library/extension.js";
import { handleServerOf } from "./library/handles.js";
import { stateFolder } from "./store/home.js";

/** As the keys of the same names in `handleguard.yaml`. */
export interface GuardOptions {
  gate?: "off" | "flagged" | "traced" | "strict";
  detector?: "off" | "flag" | "strip" | "block";
  /** Runs beside the built-in detector. Define it once: each new function makes a new guard. */
  classifier?: Classifier;
  watchOnly?: boolean;
  approvals?: {
    unattended?: {
      users?: string[];
      groups?: string[];
      serviceAccounts?: string[];
      approvers?: string[];
      wait?: string;
    }[];
  };
  effect?: "local" | "outward" | "consequential";
  private?: boolean;
  tools?: Record<
    string,
    {
      readOnly?: boolean;
      trusted?: boolean;
      effect?: "local" | "outward" | "consequential";
      private?: boolean;
      outsider?: boolean;
      policy?: "ask" | "allow" | "deny";
      /** A JSON Schema. */
      arguments?: Record<string, unknown>;
      destinations?: string[];
    }
  >;
}

const checkedOptions = z.strictObject({
  gate: z.enum(["off", "flagged", "traced", "strict"]).default(DEFAULT_POLICY.gate),
  detector: z.enum(["off", "flag", "strip", "block"]).default(DEFAULT_POLICY.detector),
  classifier: z.custom<Classifier>((value) => typeof value === "function", "must be a function").optional(),
  watchOnly,
  approvals: z.strictObject({ unattended }).optional(),
  ...serverGateFields,
  tools: z
    .record(
      toolPattern,
      z.strictObject({ readOnly: z.boolean(), trusted: z.boolean(), ...toolGateFields }).partial(),
    )
    .default({}),
});

// A factory calls `guard` for every request.
const byName = new Map<string, Handles>();
const extensions = new WeakMap<Handles, WeakMap<object, Map<string, ServerExtension>>>();

/**
 * For `new McpServer(info, { extensions: [guard("shop")] })`. In place of the server's name, pass what
 * `handleguard()` returned to use its store, keys and handles.
 */
export function guard(server: string | Handles, options: GuardOptions = {}): ServerExtension {
  const handles = typeof server === "string" ? remembered(byName, server, () => handleguard(server)) : server;
  const byClassifier = remembered(extensions, handles, () => new WeakMap());
  return remembered(
    remembered(byClassifier, options.classifier ? Object(options.classifier) : handles, () => new Map()),
    JSON.stringify(options),
    () => {
      const { data, error } = checkedOptions.safeParse(options);
      if (error) throw new TypeError(`guard() cannot take these options: ${z.prettifyError(error)}`);
      const { tools, effect, private: isPrivate, approvals, ...modes } = data;
      return guardExtension(
        handleServerOf(handles),
        { ...DEFAULT_POLICY, ...approvals, ...modes, namesOwnFiles: namesStateFolder() },
        { tools: new Map(Object.entries(tools)), effect, private: isPrivate },
      );
    },
  );
}

function remembered<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

function namesStateFolder(): (text: string) => boolean {
  const names = namesAnyOf([stateFolder()]);
  return (text) => names(text);
}
