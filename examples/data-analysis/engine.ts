// DuckDB runs in child processes. Its own limits do not cover everything: one call of `repeat` or `range`
// can take gigabytes and ignore an interrupt. A process can be killed.
import { fork } from "node:child_process";
import type { Operations } from "./worker.js";

const QUERY_SECONDS = Number(process.env.QUERY_SECONDS || 15);
const LOAD_SECONDS = 120;
const MAX_PARALLEL = 4;
const MAX_CURSORS = 32;
const OUT_OF_MEMORY = "The query needed more memory than this server allows.";

let cursors = 0;

export class Engine {
  // No environment: it holds the keys.
  readonly #child = fork(new URL("worker.js", import.meta.url), {
    env: {},
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  #settle?: (reply: { value?: unknown; error?: string }) => void;
  #stopped?: string;

  constructor(private readonly onStop = () => {}) {
    this.#child.on("message", (reply) => this.#settle?.(reply as object));
    this.#child.on("error", () => this.stop("The query engine failed."));
    this.#child.on("exit", () => this.stop(OUT_OF_MEMORY));
  }

  static forCursor(): Engine {
    if (cursors >= MAX_CURSORS) throw new Error("The server has too many open cursors. Try again later.");
    cursors++;
    return new Engine(() => cursors--);
  }

  get running(): boolean {
    return this.#stopped === undefined;
  }

  /** One operation at a time. */
  async ask<Name extends keyof Operations>(
    name: Name,
    input: Parameters<Operations[Name]>[0],
    signal?: AbortSignal,
  ) {
    if (this.#stopped) throw new Error(this.#stopped);
    signal?.throwIfAborted();
    const seconds = name === "load" ? LOAD_SECONDS : QUERY_SECONDS;
    const timer = setTimeout(
      () => this.stop(`The query was stopped at its time limit of ${seconds} seconds.`),
      seconds * 1000,
    );
    const cancel = () => this.stop("The query was cancelled.");
    signal?.addEventListener("abort", cancel);
    const { value, error } = await new Promise<{ value?: unknown; error?: string }>((settle) => {
      this.#settle = settle;
      this.#child.send({ name, input });
    });
    clearTimeout(timer);
    signal?.removeEventListener("abort", cancel);
    // DuckDB's own message advises settings that the caller cannot change.
    if (error !== undefined) throw new Error(error.startsWith("Out of Memory") ? OUT_OF_MEMORY : error);
    return value as Awaited<ReturnType<Operations[Name]>>;
  }

  stop(why = "The query was closed."): void {
    if (this.#stopped) return;
    this.#stopped = why;
    this.#child.kill("SIGKILL");
    this.#settle?.({ error: why });
    this.onStop();
  }
}

/** A slot for each query that may run at once. An engine starts when its slot is first used. */
const free: (Engine | undefined)[] = Array(MAX_PARALLEL).fill(undefined);
const waiting: ((engine?: Engine) => void)[] = [];

export async function withEngine<T>(work: (engine: Engine) => Promise<T>): Promise<T> {
  const slot =
    free.length > 0 ? free.pop() : await new Promise<Engine | undefined>((take) => waiting.push(take));
  const engine = slot?.running ? slot : new Engine();
  try {
    return await work(engine);
  } finally {
    await engine.ask("end", {}).catch(() => engine.stop());
    const next = waiting.shift();
    if (next) next(engine);
    else free.push(engine);
  }
}
