import { arrayOf, isObject, type JsonObject, objectOf } from "../wire/json.js";
import type { Invocation } from "../wire/message.js";
import { Refusal } from "../wire/refusal.js";
import { secretOf } from "./binding.js";
import { type Holder, isRecognisable } from "./holder.js";
import type { Held, Kind, Site } from "./kind.js";
import { unknownHandle } from "./lifetime.js";
import { WITHHELD } from "./listing.js";
import { bind, reserveName } from "./mint.js";
import { replaceDeclared } from "./places.js";
import { type Presented, renew, requireOwn, type Use } from "./registry.js";
import { replacerOf } from "./replace.js";
import type { Rulebook, ToolRules } from "./rulebook.js";
import { type Settled, settleListing, settleTool, unsettled } from "./settle.js";
import type { Sighting, Sightings } from "./sightings.js";
import { announcedTask, loadOrigin, saveOrigin, TASK } from "./tasks.js";
import { mapUris, mapUses } from "./uses.js";
import { mapAt, textOf } from "./values.js";

const MAX_USES = 10_000;

/** A server's message as the caller may see it. */
export interface Screened {
  payload: JsonObject;
  /** How live handles that had no business in it now read. */
  planted: string[];
  /** Fingerprints of other principals' handles that were taken out. */
  withheld: string[];
}

/** The rules for handles, applied to one call: `admit` on the way in, `settle` and `screen` on the way out. */
export class HandleCheck {
  presented: Presented[] = [];
  readonly #rules: ToolRules;
  readonly #tool: string;
  #names: Use[] = [];
  /** The caller's handles that this call received, minted or listed. */
  #held: Held[] = [];
  #unbound: Settled["unbound"] = [];
  /** Own handles that the caller wrote elsewhere in the request, in lower case. An echo of one is not planted. */
  #mentioned = new Set<string>();

  constructor(
    private readonly holder: Holder,
    private readonly sightings: Sightings,
    private readonly rulebook: Rulebook,
    private readonly invocation: Invocation,
  ) {
    this.#tool = textOf(invocation.params?.name) ?? "";
    this.#rules = invocation.method === "tools/call" ? rulebook.rulesFor(this.#tool) : rulebook.outsideTools;
  }

  /** Until it is settled, the server may mention a value that is to be aliased, and nothing would know it. */
  get mintsAliases(): boolean {
    return this.#rules.mints.some(({ kind }) => kind.alias);
  }

  /** Refuses unless every declared handle is the caller's own and live, and no other's is anywhere else. */
  async admit(): Promise<void> {
    const uses = this.#declaredUses();
    const expected = new Set(uses.map(({ shown }) => shown.toLowerCase()));
    const [presented, sighted] = await Promise.all([
      requireOwn(this.holder, uses),
      this.sightings.find(this.invocation.params ?? null, expected),
    ]);
    const { own, foreign } = await this.#divide(sighted);
    for (const { binding } of foreign) {
      throw unknownHandle({ name: binding.kind }).because("foreign", binding.fingerprint);
    }
    this.#mentioned = new Set(own.map(({ value }) => value.toLowerCase()));
    this.presented = [...presented, ...(await requireOwn(this.holder, this.#usesInUris(own)))];
    this.#held = [...this.presented];
    this.#names = this.#chosenNames();
  }

  /** The request as the server gets it: chosen names are reserved and aliases restored. */
  async prepare(site: Site): Promise<Invocation> {
    for (const { kind, shown } of this.#names) await reserveName(this.holder, kind, shown, site);
    const aliased = this.presented.filter(({ kind }) => kind.alias);
    if (aliased.length === 0) return this.invocation;
    const values = new Map(aliased.map(({ kind, shown, value }) => [`${kind.name} ${shown}`, value]));
    const { method } = this.invocation;
    const declared = mapUses(this.invocation, this.#rules, this.rulebook.kinds, (kind, shown) =>
      values.get(`${kind.name} ${shown}`),
    );
    const distinctive = aliased.filter(({ kind, shown }) => isRecognisable(kind, shown));
    const restore = (uri: string) =>
      distinctive.reduce((done, { shown, value }) => done.replaceAll(shown, () => value), uri);
    return {
      ...this.invocation,
      params: mapUris(method, declared, (uri) => (leavesServer(uri) ? uri : restore(uri))),
    };
  }

  renew(): Promise<void> {
    return renew(this.holder, this.presented);
  }

  /** Stores what a result did to handles, before anyone sees it. */
  async settle(result: JsonObject, site: Site): Promise<Settled> {
    const settled = await this.#settle(result, site);
    this.#held.push(...settled.minted, ...settled.listed);
    this.#unbound.push(...settled.unbound);
    return settled;
  }

  async screen(message: JsonObject): Promise<Screened> {
    const expected = new Set(
      this.#held.flatMap(({ value, shown }) => [value.toLowerCase(), shown.toLowerCase()]),
    );
    const { own, foreign } = await this.#divide(await this.sightings.find(message, expected));

    // Later entries win: a value that is the caller's own is never withheld from them.
    const everywhere = new Map<string, string | null>();
    const declared = new Map<Kind, Map<string, string>>();
    for (const { value } of foreign) everywhere.set(value, null);
    const hidden = [...this.#unbound.map((entry) => ({ ...entry, shown: null })), ...this.#held];
    for (const { kind, value, shown } of hidden.filter(({ kind }) => kind.alias)) {
      if (isRecognisable(kind, value)) everywhere.set(value, shown);
      else declared.set(kind, (declared.get(kind) ?? new Map()).set(value, shown ?? WITHHELD));
    }

    const planted = foreign.some(isWorthPlanting) ? [WITHHELD] : [];
    for (const sighting of own) {
      const { alias } = secretOf(this.holder.vault, sighting);
      if (alias && alias !== sighting.value) everywhere.set(sighting.value, alias);
      if (isWorthPlanting(sighting) && !this.#mentioned.has((alias ?? sighting.value).toLowerCase())) {
        planted.push(alias ?? sighting.value);
      }
    }

    let payload = replacerOf(everywhere)(withoutEntriesOf(foreign, this.invocation.method, message));
    for (const [kind, replacements] of declared) payload = replaceDeclared(payload, kind, replacements);
    return { payload, planted, withheld: foreign.map(({ binding }) => binding.fingerprint) };
  }

  #declaredUses(): Use[] {
    const uses = new Map<string, Use>();
    mapUses(this.invocation, this.#rules, this.rulebook.kinds, (kind, shown) => {
      if (shown === undefined) throw unknownHandle(kind).because("not a string or number");
      if (!kind.public.includes(shown)) uses.set(`${kind.name} ${shown}`, { kind, shown });
      if (uses.size > MAX_USES)
        throw new Refusal("policy_denied", `A call may carry at most ${MAX_USES} handles.`);
      return undefined;
    });
    return [...uses.values()];
  }

  /** Servers build resource URIs from their handles, with or without a rule that says how. */
  #usesInUris(own: Sighting[]): Use[] {
    const uses: Use[] = [];
    mapUris(this.invocation.method, this.invocation.params ?? {}, (uri) => {
      for (const { binding, value } of leavesServer(uri) ? [] : own) {
        const kind = this.rulebook.kinds.find(({ name }) => name === binding.kind);
        if (kind && binding.server === this.holder.server && uri.includes(value))
          uses.push({ kind, shown: value });
      }
      return uri;
    });
    return uses;
  }

  #chosenNames(): Use[] {
    const names: Use[] = [];
    for (const { kind, mint } of this.#rules.mints) {
      mapAt(
        mint.argument ? (this.invocation.params?.arguments ?? null) : null,
        mint.argument ?? [],
        (value) => {
          const shown = textOf(value);
          // A server that trims the name would take it for another one.
          if (!shown || shown !== shown.trim() || names.length >= MAX_USES) {
            throw new Refusal(
              "policy_denied",
              `The name of a ${kind.name} must be text without spaces around it.`,
            );
          }
          if (!kind.public.includes(shown)) names.push({ kind, shown });
          return value;
        },
      );
    }
    return names;
  }

  /** Separate processes mint the same values, so a value last minted for another may be the caller's as well. */
  async #divide(sighted: Sighting[]): Promise<{ own: Sighting[]; foreign: Sighting[] }> {
    const { holder } = this;
    const foreign: Sighting[] = [];
    for (const sighting of sighted.filter(({ key }) => !holder.owns(key))) {
      const { binding, value } = sighting;
      const there = holder.anyHostKey(binding.kind, value, binding.server);
      const here = this.rulebook.kinds.map((kind) => holder.bindingKey(kind, value));
      const { values } = await holder.vault.transact({ read: [there, `${there}/${holder.host}`, ...here] });
      if (!values.some((raw) => raw && !JSON.parse(raw).ended)) foreign.push(sighting);
    }
    return { own: sighted.filter(({ key }) => holder.owns(key)), foreign };
  }

  async #settle(result: JsonObject, site: Site): Promise<Settled> {
    const { holder, rulebook, invocation } = this;
    const { method, params } = invocation;
    const origin = { tool: this.#tool, held: this.presented, names: this.#names, settled: false };

    const taskId = method.startsWith("tasks/") ? undefined : announcedTask(params, result);
    if (taskId !== undefined) {
      const task = await bind(holder, { kind: TASK, value: taskId, schemas: [] }, site);
      if (method === "tools/call") await saveOrigin(holder, task, origin);
      return { ...unsettled(result), minted: [task] };
    }
    if (method === "tools/call")
      return settleTool(holder, rulebook, { ...origin, args: params?.arguments }, result, site);
    if (method === "tasks/result") return this.#settleOutcome(result, site);
    if (isObject(result.result) && this.presented.some(({ kind }) => kind === TASK)) {
      const settled = await this.#settleOutcome(result.result, site);
      return { ...settled, result: { ...result, result: settled.result } };
    }
    return settleListing(holder, rulebook.kinds, invocation, result, site);
  }

  async #settleOutcome(outcome: JsonObject, site: Site): Promise<Settled> {
    const task = this.presented.find(({ kind }) => kind === TASK);
    const origin = task && (await loadOrigin(this.holder, task, this.rulebook.kinds));
    if (!task || !origin) return unsettled(outcome);
    const settled = await settleTool(this.holder, this.rulebook, origin, outcome, site);
    this.#held.push(...origin.held);
    const held = [...origin.held, ...settled.minted];
    if (!origin.settled) await saveOrigin(this.holder, task, { ...origin, held, settled: true });
    return settled;
  }
}

/** An ended handle is history, and a task id is no use to a tool. */
function isWorthPlanting({ live, binding }: Sighting): boolean {
  return live && binding.kind !== TASK.name;
}

/** An alias in such a URI stays one, or the server would carry its own value to any host. */
function leavesServer(uri: string): boolean {
  return /^\s*(?:https?|wss?|ftps?):/i.test(uri);
}

/** In the protocol's listings, an entry about another's handle goes whole. */
function withoutEntriesOf(foreign: Sighting[], method: string, result: JsonObject): JsonObject {
  if (foreign.length === 0) return result;
  const withhold = replacerOf(new Map(foreign.map(({ value }) => [value, null])));
  const untouched = (entry: JsonObject) => withhold(entry) === entry;
  if (method === "resources/list") {
    return { ...result, resources: arrayOf(result.resources).filter((entry) => untouched({ entry })) };
  }
  if (method !== "completion/complete") return result;
  const values = arrayOf(objectOf(result.completion).values).filter((entry) => untouched({ entry }));
  return { ...result, completion: { values } };
}
