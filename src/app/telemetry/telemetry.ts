import { isDeepStrictEqual } from "node:util";
import type { Log } from "../../core/log.js";
import type { Guard } from "../../guard/guard.js";
import type { AuditTrail } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import type { Config } from "../config/schema.js";
import type { Metrics } from "./metrics.js";
import { type FindConsole, onPendingApproval, showOnDesktop } from "./notify.js";
import { postTo } from "./webhook.js";

export interface Observed {
  config: Config;
  guard: Guard;
  state: { audit: AuditTrail; log: Log; vault: Vault };
  command: "serve" | "wrap";
}

export interface Telemetry {
  metricsUrl?: string;
  configure(config: Config): void;
  close(): Promise<unknown>;
}

/** Starts what is configured. The libraries for the rest are never loaded. */
export async function startTelemetry(
  { config, guard, state: { audit, log, vault }, command }: Observed,
  findConsole: FindConsole,
): Promise<Telemetry> {
  const started: { url?: string; close(): Promise<void> }[] = [];
  let announcers = announcersFor(config);
  audit.listen((event) => {
    if (config.audit.log) log.info(event, "audit");
    for (const announce of announcers) announce(event);
  });

  function announcersFor({ approvals }: Config) {
    const { webhook, desktop } = approvals;
    return [
      webhook ? postTo(webhook, approvals, { vault, log }) : [],
      desktop && command === "wrap" ? showOnDesktop(log) : [],
    ]
      .flat()
      .map((announce) => onPendingApproval(announce, findConsole));
  }

  let metrics: Metrics | undefined;
  if (config.metrics && command === "serve") {
    const { Metrics } = await import("./metrics.js");
    metrics = new Metrics(Object.keys(config.servers), vault);
    guard.observe(metrics.observe);
    audit.listen(metrics.count);
    started.push(await metrics.listen(config.metrics));
  }
  if (wantsSpans(process.env)) {
    const spans = (await import("./spans.js")).startSpans();
    guard.observe(spans.observe);
    started.push(spans);
  }
  return {
    metricsUrl: started[0]?.url,
    configure(next) {
      // They remember which calls they have announced.
      if (!isDeepStrictEqual(next.approvals, config.approvals)) announcers = announcersFor(next);
      metrics?.addServers(Object.keys(next.servers));
      audit.retentionMs = next.audit.retention;
      config = next;
    },
    close: () => Promise.all(started.map(({ close }) => close())),
  };
}

/** OpenTelemetry's own SDK reads its two switches, but the tracer provider that is used here does not. */
function wantsSpans(env: NodeJS.ProcessEnv): boolean {
  const is = (value: string | undefined, word: string) => value?.trim().toLowerCase() === word;
  if (is(env.OTEL_SDK_DISABLED, "true") || is(env.OTEL_TRACES_EXPORTER, "none")) return false;
  return !!(env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
}
