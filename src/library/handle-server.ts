import { SECOND } from "../core/duration.js";
import { Keyring } from "../core/keys/keyring.js";
import { consoleLog, type Log, messageOf } from "../core/log.js";
import type { Principal } from "../core/principal.js";
import { Refusal, storeUnavailable } from "../core/refusal.js";
import type { Store } from "../store/store.js";
import { Vault } from "../store/vault.js";
import type { Convention, Kind } from "./api.js";
import { libraryCallOf, type SdkContext, toolCallerOf } from "./caller.js";
import { generatedTools } from "./generated.js";
import { runHandler } from "./handler.js";
import { byteLength, type KindDefinition, type KindOptions, resolveKind } from "./kind.js";
import { type SdkServer, toolContextOf } from "./register.js";
import { replySent } from "./reply.js";
import type { HandlerResult } from "./result.js";
import { lazy, type NodeRuntime } from "./runtime.js";
import { kindSchema } from "./schema.js";
import { openSealed, revokeSealed } from "./sealed.js";
import { ServerNode } from "./server-node.js";
import type { DeclaredTool, ToolDefinition, ToolFields, ToolHandler } from "./tool.js";

const SWEEP_MS = 2 * SECOND;
/** State this small is hardly longer than a handle. */
const TINY_BYTES = 128;

/** A server's kinds and tools. It opens keys and store only when something needs them. */
export class HandleServer {
  readonly tools = new Map<string, DeclaredTool>();
  readonly log: Log;
  readonly keyring: () => Promise<Keyring>;
  readonly node = lazy(() => this.#open());
  readonly #kinds = new Map<string, KindDefinition>();
  readonly #sized = new Set<KindDefinition>();
  readonly #sweeps = new Map<unknown, Promise<void>>();
  #ownStore?: Store;
  #timer?: ReturnType<typeof setInterval>;
  #unhookExit?: () => void;
  #unhookFlush?: () => void;
  #stopped?: Promise<void>;

  constructor(
    readonly name: string,
    readonly convention: Convention,
    readonly runtime?: NodeRuntime,
  ) {
    this.log = convention.log ?? consoleLog;
    const given =
      convention.keys === undefined
        ? undefined
        : new Keyring(convention.keys, "the option `keys`", runtime?.primitives);
    if (given) this.keyring = async () => given;
    else if (runtime) this.keyring = lazy(runtime.keyring);
    else throw new TypeError("Outside Node there is no state folder, so handleguard() needs `keys`.");
  }

  kind(name: string, options: KindOptions): Kind<unknown, unknown> {
    const kind = resolveKind(this.name, name, options, this.convention);
    const rival = [...this.#kinds.values()].find(
      (other) => other.name === name || other.prefix === kind.prefix,
    );
    if (rival) throw new TypeError(`The kind "${name}" needs another name or prefix than "${rival.name}".`);
    if (!this.runtime && !kind.sealed && (kind.dispose || typeof this.convention.store !== "object")) {
      throw new TypeError(
        `Outside Node, the kind "${name}" cannot be live, and needs \`sealed\` or a \`store\`.`,
      );
    }
    this.#kinds.set(name, kind);
    for (const tool of generatedTools(kind, () => this.vault())) this.add(tool);
    // From the start, because what is due may have been left by an earlier run.
    if (this.runtime && (kind.cleanup || kind.dispose)) {
      this.#timer ??= setInterval(() => this.sweep().catch((error) => this.#report(error)), SWEEP_MS).unref();
    }
    // A stdio server simply runs out of work when its client leaves.
    if (kind.dispose) this.#unhookExit ??= this.runtime?.beforeExit(() => void this.shutdown());
    const schema = kindSchema(kind) as Kind<unknown, unknown>;
    const mint: typeof schema.mint = (context, ...made) => toolContextOf(context, kind).mint(schema, ...made);
    return Object.assign(schema, { name, mint });
  }

  add(tool: DeclaredTool): void {
    if (this.tools.has(tool.name)) {
      throw new TypeError(
        `The tool "${tool.name}" exists. Define tools once, and only \`register\` per request.`,
      );
    }
    this.adopt(tool);
    this.tools.set(tool.name, tool);
  }

  owns(kind: KindDefinition): boolean {
    return this.#kinds.get(kind.name) === kind;
  }

  /** Checks that a tool's kinds are this server's, and notes which it mints for refusals to name. */
  adopt({ name, takes, mints }: ToolDefinition): void {
    for (const kind of takes.concat(mints))
      if (!this.owns(kind)) throw new TypeError(`The kind "${kind.name}" belongs to another handleguard().`);
    for (const kind of mints) if (!takes.includes(kind)) kind.mintWith ??= name;
  }

  /** Every call of a tool with a kind comes through here. */
  async answer(
    tool: ToolDefinition,
    handler: ToolHandler,
    args: ToolFields,
    context: SdkContext,
    mcp: SdkServer,
  ): Promise<HandlerResult> {
    try {
      if (this.#stopped) throw new Refusal("store_unavailable", "This server is shutting down. Try again.");
      const call = libraryCallOf(tool, handler, args, toolCallerOf(context, this.convention));
      if (call.kinds.length === 0) return await runHandler(call);
      if (call.kinds.every(({ sealed }) => sealed))
        return await runHandler(call, await openSealed(this, call));
      const id = "mcpReq" in context ? context.mcpReq.id : context.requestId;
      const whenSent = this.runtime && (() => replySent(mcp.server?.transport, id, call.caller.signal));
      return await (await this.node()).answer(call, whenSent);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.cause) this.#report(error);
      const { code, message, details } = error;
      // An author's wording might invite the retry that such a message warns against.
      const worded = details.ran ? message : this.convention.explain?.({ ...details, code, message });
      return new Refusal(code, worded ?? message, details).toToolResult();
    }
  }

  async revoke({ issuer, subject }: Principal, ...which: [handle?: string]): Promise<number> {
    const [handle] = which;
    if (which.length > 0 && typeof handle !== "string") {
      throw new TypeError("The handle to revoke is not a string. To revoke all, leave it out.");
    }
    const principal = { issuer, subject, scopes: [], groups: [] };
    const kinds = [...this.#kinds.values()];
    const stored = kinds.filter((kind) => !kind.sealed);
    let ended = stored.length > 0 ? await (await this.node()).revoke(stored, principal, handle) : 0;
    // Kinds that can be revoked go first, since one without a denylist throws.
    for (const kind of kinds.filter((kind) => kind.sealed).sort((a, b) => +!a.denylist - +!b.denylist)) {
      if (await revokeSealed(await this.keyring(), principal, kind, handle)) ended++;
    }
    return ended;
  }

  async ready(): Promise<void> {
    if (this.#stopped) throw new Error("The server is shutting down.");
    await this.keyring();
    if ([...this.#kinds.values()].every((kind) => kind.sealed)) return;
    const { vault } = await this.node().catch((error) => Promise.reject(error.cause ?? error));
    await vault.transact({ read: ["ready"] });
  }

  /** Kind by kind, so that one slow cleanup holds up no other. */
  async sweep(): Promise<void> {
    const kinds = [...this.#kinds.values()].filter((kind) => kind.cleanup || kind.dispose);
    if (kinds.length === 0 || this.#stopped) return;
    const node = await this.node();
    const once = (what: unknown, work: () => Promise<void>) => {
      const sweep = this.#sweeps.get(what) ?? work().finally(() => this.#sweeps.delete(what));
      this.#sweeps.set(what, sweep);
      return sweep;
    };
    const cleanups = kinds.filter((kind) => kind.cleanup).map((kind) => once(kind, () => node.cleanUp(kind)));
    await Promise.all([once(node.live, () => node.live.sweep()), ...cleanups]);
  }

  shutdown(): Promise<void> {
    clearInterval(this.#timer);
    this.#unhookExit?.();
    this.#stopped ??= this.node.started().then(async (node) => {
      this.#unhookFlush?.();
      await Promise.allSettled(this.#sweeps.values());
      await node?.shutdown();
      await this.#ownStore?.close();
    });
    return this.#stopped;
  }

  async vault(): Promise<Vault> {
    return (await this.node()).vault;
  }

  adviseOnSize(kind: KindDefinition, json: string): void {
    // With a cleanup, the state only names something larger.
    if (!this.runtime?.development || kind.reason !== "large" || kind.cleanup || this.#sized.has(kind))
      return;
    this.#sized.add(kind);
    const bytes = byteLength(json);
    if (bytes >= TINY_BYTES) return;
    const advice = `The kind "${kind.name}" is declared large, but its state is ${bytes} bytes. Unless it grows, plain arguments would do.`;
    this.log.warn({}, advice);
  }

  async #open(): Promise<ServerNode> {
    try {
      const keyring = await this.keyring();
      const { store: given, keys } = this.convention;
      const isOurs = given === undefined || typeof given === "string";
      if (isOurs) this.#ownStore ??= await this.runtime?.store(given, { keys, log: this.log });
      const store = isOurs ? (this.#ownStore as Store) : await given;
      const node = new ServerNode(await Vault.open(store, keyring, this.log), this);
      this.#unhookFlush = this.runtime?.beforeExit(() => void node.flush());
      return node;
    } catch (cause) {
      throw storeUnavailable(cause);
    }
  }

  #report(error: Error): void {
    this.log.error(
      { cause: messageOf(error.cause ?? error) },
      "handleguard cannot reach its store or a node.",
    );
  }
}
