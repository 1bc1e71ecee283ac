import type { Context } from "../context.js";
import { targetsIn } from "../taint/find.js";
import type { Sink } from "../taint/sinks.js";
import { hostIn, hostOf, pathTarget, type Target, type TargetKind } from "../taint/target.js";

/** An entry of a tool's `destinations`. */
export interface Destination {
  kind: TargetKind;
  covers(target: Target): boolean;
}

export const DESTINATION_HELP =
  "must be an address, *@domain, a host, *.host, an account number, or a path that starts with /";

/** Undefined if the entry could never match. */
export function parseDestination(written: string): Destination | undefined {
  const entry = written.trim().toLowerCase();
  if (/^(?:\/|[a-z]:[/\\])[^*]*$/.test(entry)) {
    const folder = pathTarget(entry, { start: 0, end: 0 }).key.replace(/\/?$/, "/");
    return { kind: "path", covers: ({ key }) => `${key}/`.startsWith(folder) };
  }
  if (/^\*@[\w-]+(?:\.[\w-]+)+$/.test(entry))
    return { kind: "address", covers: ({ key }) => key.endsWith(entry.slice(1)) };
  const [, anyUnder, name] = /^(\*\.)?(localhost|[^\s/@:*]+\.[^\s/@:*]+)$/.exec(entry) ?? [];
  const host = name && hostIn(`http://${name}`);
  if (host) {
    return {
      kind: "host",
      covers: (to) => hostOf(to) === host || (!!anyUnder && hostOf(to).endsWith(`.${host}`)),
    };
  }
  const [target] = targetsIn(entry).filter(({ kind }) => kind === "address" || kind === "account");
  return target && !entry.includes("*")
    ? { kind: target.kind, covers: ({ key }) => key === target.key }
    : undefined;
}

export function isListed(sink: Sink, destinations: readonly Destination[]): boolean {
  return destinations.some(({ kind, covers }) => kind === sink.kind && covers(sink));
}

/** Any argument may be a long number or a path, so those are held to the list only if it has their kind. */
export function unlistedOf(sinks: Sink[], destinations: readonly Destination[]): Sink[] {
  const kinds = new Set(["address", "host", ...destinations.map(({ kind }) => kind)]);
  return sinks.filter(
    (sink) =>
      (sink.role === "whole" || sink.role === "part") &&
      sink.value !== "" &&
      kinds.has(sink.kind) &&
      !isListed(sink, destinations),
  );
}

/** Whether a call is aimed outside its tool's `destinations`. */
export function hasUnlisted({ sinks, toolPolicy: { destinations } }: Context): boolean {
  return !!sinks && !!destinations && (sinks.tooMany || unlistedOf(sinks.sinks, destinations).length > 0);
}
