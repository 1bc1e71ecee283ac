import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { bareHost } from "../../core/host.js";
import type { Observer } from "../../guard/guard.js";
import type { AuditEvent } from "../../store/audit.js";
import type { Vault } from "../../store/vault.js";
import { failureOf, methodLabel, outcomeOf } from "./outcome.js";

/** A server can declare kinds in its catalog, as many as it likes. */
const MAX_KINDS = 100;

/** No label holds a user, a tool or anything else that a caller can make up. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #kinds = new Set<string>();
  readonly #calls = this.#counter("calls", "Requests that reached the guard.", "server", "method", "outcome");
  readonly #events = this.#counter("events", "Events in the audit trail.", "server", "event");
  readonly #minted = this.#counter("handles_minted", "Handles bound to a principal.", "server", "kind");
  readonly #late = this.#counter("expired_uses", "Uses of one's own expired handle.", "server", "kind");
  readonly #thefts = this.#counter("theft_attempts", "Uses of another principal's handle.", "server");
  readonly #open = new Gauge({
    name: "handleguard_open_calls",
    help: "Requests that have not been answered yet.",
    labelNames: ["server"],
    registers: [this.#registry],
  });
  readonly #reloaded = new Gauge({
    name: "handleguard_config_last_reload_successful",
    help: "0 if the last reload was refused, and else 1.",
    registers: [this.#registry],
  });
  readonly #seconds = new Histogram({
    name: "handleguard_call_duration_seconds",
    help: "How long a tool call took, with the server's time.",
    labelNames: ["server"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
    registers: [this.#registry],
  });

  constructor(servers: string[], vault: Vault) {
    // Asked at each scrape: without a store, most requests fail before they reach the guard and are counted.
    const up: Gauge = new Gauge({
      name: "handleguard_store_up",
      help: "1 if the store answers, and else 0.",
      registers: [this.#registry],
      collect: async () =>
        up.set(
          await vault.transact({ read: ["root"] }).then(
            () => 1,
            () => 0,
          ),
        ),
    });
    collectDefaultMetrics({ register: this.#registry });
    this.#reloaded.set(1);
    this.addServers(servers);
  }

  /** Prometheus sees an increase only in a series that it has seen before, and the first theft must count. */
  addServers(servers: string[]): void {
    for (const server of servers) this.#thefts.inc({ server }, 0);
  }

  readonly observe: Observer = async (call, handle) => {
    const server = call.server.policy.name;
    const method = methodLabel(call.request.method);
    const started = performance.now();
    this.#open.inc({ server });
    let outcome: string | undefined;
    try {
      const reply = await handle(call);
      outcome = outcomeOf(reply);
      return reply;
    } finally {
      this.#open.dec({ server });
      this.#calls.inc({ server, method, outcome: outcome ?? failureOf(call.signal) });
      if (method === "tools/call") this.#seconds.observe({ server }, (performance.now() - started) / 1000);
    }
  };

  readonly count = ({ event, server = "", kind, code, reason }: AuditEvent): void => {
    this.#events.inc({ server, event });
    if (event.startsWith("config.")) this.#reloaded.set(event === "config.reloaded" ? 1 : 0);
    if (code === "handle_unknown" && reason === "foreign") this.#thefts.inc({ server });
    if (kind === undefined || (event !== "handle.bound" && code !== "handle_expired")) return;
    if (this.#kinds.size < MAX_KINDS) this.#kinds.add(kind);
    const labels = { server, kind: this.#kinds.has(kind) ? kind : "other" };
    this.#minted.inc(labels, code ? 0 : 1);
    this.#late.inc(labels, code ? 1 : 0);
  };

  /** On a socket of its own, so that the public endpoint never offers them. */
  async listen({ host, port }: { host: string; port: number }) {
    const http = createServer(async (request, response) => {
      if (request.url?.split("?")[0] !== "/metrics") return void response.writeHead(404).end();
      const text = await this.#registry.metrics();
      response.writeHead(200, { "content-type": this.#registry.contentType }).end(text);
    });
    await once(http.listen(port, bareHost(host)), "listening");
    const close = async () => void http.close().closeAllConnections();
    return { url: `http://${host}:${(http.address() as AddressInfo).port}/metrics`, close };
  }

  #counter(name: string, help: string, ...labelNames: string[]) {
    return new Counter({ name: `handleguard_${name}_total`, help, labelNames, registers: [this.#registry] });
  }
}
