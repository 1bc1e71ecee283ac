import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import { type Era, type Loose, NS, V2026 } from "../fixtures/server/rpc.js";
import { atEnd, type RunningGateway, spawnCli } from "../support/cli.js";

/** Clients that write the protocol by hand, for what the official ones cannot send or would hide. */
export abstract class Wire {
  /** Every message that came, in order, and the same as text. */
  readonly heard: Loose[] = [];
  readonly texts: string[] = [];
  /** Answers the server's requests. */
  onRequest?: (request: Loose) => Loose;
  #id = 100;

  constructor(
    readonly era: Era,
    public capabilities: Loose = {},
  ) {}

  /** Sends a request, or any text, and gives the reply with this id. */
  abstract exchange(message: Loose, id?: unknown): { reply: Promise<Loose>; cancel(): void };
  abstract tell(message: Loose): unknown;

  message(method: string, params: Loose = {}, id: unknown = this.#id++): Loose {
    const envelope = { [`${NS}protocolVersion`]: V2026, [`${NS}clientCapabilities`]: this.capabilities };
    const all = this.era === 2026 ? { ...params, _meta: { ...envelope, ...params._meta } } : params;
    return { jsonrpc: "2.0", id, method, params: all };
  }

  start(method: string, params?: Loose, id?: unknown) {
    const message = this.message(method, params, id);
    return this.exchange(message, message.id);
  }

  request(method: string, params?: Loose): Promise<Loose> {
    return this.start(method, params).reply;
  }

  call(name: string, args: Loose = {}, more: Loose = {}): Promise<Loose> {
    return this.request("tools/call", { name, arguments: args, ...more });
  }

  /** A tool's text, or the code of the guard's refusal. */
  async say(name: string, args?: Loose): Promise<string> {
    const { result, error } = await this.call(name, args);
    expect(error).toBeUndefined();
    return result._meta?.["handleguard/error"]?.code ?? result.content[0].text;
  }

  async json(name: string, args?: Loose): Promise<Loose> {
    return JSON.parse(await this.say(name, args));
  }

  paramsOf(method: string): Loose[] {
    return this.heard.filter((message) => message.method === method).map(({ params }) => params);
  }

  async greet(): Promise<this> {
    if (this.era === 2026) return this;
    const clientInfo = { name: "wire", version: "1" };
    await this.request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: this.capabilities,
      clientInfo,
    });
    await this.tell({ jsonrpc: "2.0", method: "notifications/initialized" });
    return this;
  }

  protected take(text: string): Loose {
    const message = JSON.parse(text);
    this.texts.push(text);
    this.heard.push(message);
    if (message.method && "id" in message && this.onRequest)
      this.tell({ jsonrpc: "2.0", id: message.id, result: this.onRequest(message) });
    return message;
  }
}

const bytesOf = (message: Loose) =>
  typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message);

export class HttpWire extends Wire {
  session?: string;

  constructor(
    readonly url: string,
    readonly token: string | undefined,
    era: Era,
    capabilities?: Loose,
  ) {
    super(era, capabilities);
  }

  /** The headers that a message should have. */
  headersFor({ method, params = {} }: Loose): Loose {
    const mirrors = {
      "mcp-protocol-version": V2026,
      "mcp-method": method,
      "mcp-name": params.name ?? params.uri ?? params.taskId,
      "mcp-param-file": params.arguments?.file,
    };
    return {
      authorization: this.token && `Bearer ${this.token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      ...(this.era === 2026 ? mirrors : { "mcp-session-id": this.session }),
    };
  }

  /** A header that is set to undefined is left out. The reply comes with its HTTP `status`. */
  post(message: Loose, headers: Loose = {}, method = "POST") {
    const all = Object.entries<Loose>({ ...this.headersFor(message), ...headers }).filter(
      ([, value]) => value !== undefined,
    );
    const outgoing = request(this.url, { method, headers: Object.fromEntries(all) });
    outgoing.on("error", () => {}).end(bytesOf(message));
    const reply = once(outgoing, "response").then(([response]) => this.#read(response));
    reply.catch(() => {});
    return { reply, cancel: () => void outgoing.destroy() };
  }

  override exchange(message: Loose) {
    return this.post(message);
  }

  override tell(message: Loose) {
    return this.post(message).reply;
  }

  /** Opens the 2025 stream for what belongs to no request. */
  listen(): void {
    atEnd(this.post("", {}, "GET").cancel);
  }

  async #read(response: IncomingMessage): Promise<Loose> {
    const { statusCode: status, headers } = response;
    this.session ??= headers["mcp-session-id"]?.toString();
    let last: Loose;
    for await (const line of createInterface({ input: response })) {
      if (/^(?:data: )?\{/.test(line)) last = this.take(line.replace(/^data: /, ""));
    }
    return { ...last, status, headers };
  }
}

export class StdioWire extends Wire {
  readonly process: ReturnType<typeof spawnCli>;
  readonly #waiting = new Map<unknown, (reply: Loose) => void>();

  constructor(args: string[], era: Era, capabilities?: Loose, options?: Parameters<typeof spawnCli>[1]) {
    super(era, capabilities);
    this.process = spawnCli(["wrap", ...args], options);
    createInterface({ input: this.process.child.stdout }).on("line", (line) => {
      const message = this.take(line);
      if (!message.method) this.#waiting.get(message.id)?.(message);
    });
  }

  override exchange(message: Loose, id: unknown = null) {
    const reply = new Promise<Loose>((resolve) => this.#waiting.set(id, resolve));
    this.tell(message);
    const cancel = () =>
      this.tell({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: id } });
    return { reply, cancel };
  }

  override tell(message: Loose): void {
    this.process.child.stdin.write(bytesOf(message));
    this.process.child.stdin.write("\n");
  }
}

const tokens = new WeakMap<RunningGateway, Map<string, Promise<string>>>();

/** A user's greeted client of one of a gateway's servers. */
export async function wireAs(
  gateway: RunningGateway,
  user: string,
  server: string,
  era: Era,
  capabilities?: Loose,
) {
  const known = tokens.get(gateway) ?? new Map<string, Promise<string>>();
  tokens.set(gateway, known.set(user, known.get(user) ?? gateway.token(user)));
  return new HttpWire(gateway.url(server), await known.get(user), era, capabilities).greet();
}
