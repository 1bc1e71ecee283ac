import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { SECOND } from "../core/duration.js";
import type { Keyring } from "../core/keys/keyring.js";
import { randomId } from "../core/keys/random.js";
import type { Principal } from "../core/principal.js";
import { Refusal, storeUnavailable } from "../core/refusal.js";
import { endedHandle, statusOf } from "../handles/lifetime.js";
import type { Denylist } from "./api.js";
import type { LibraryCall } from "./caller.js";
import { partsOfHandle, stamp } from "./format.js";
import type { HandleStorage } from "./handler.js";
import type { HandleValue } from "./handles-in.js";
import { byteLength, decodeState, encodeState, type KindDefinition, notFound } from "./kind.js";
import { OpenHandle } from "./open-handle.js";

/** Part of the sealing context, so that a later layout cannot be mistaken for this one. */
const LAYOUT = "sealed handle 1";
/** Beyond a handle's life, for clocks that disagree. It is also the least that Workers KV accepts. */
const DENY_MARGIN_S = 60;

/** Successors keep the id, so closing one closes them all. A tuple, because every byte costs tokens. */
type Contents = [id: string, createdAt: number, changedAt: number, state: unknown];
type Identity = Pick<Principal, "issuer" | "subject">;

/** Opens only for the same server, kind and principal. */
class SealedHandle extends OpenHandle {
  #latest?: { json: string; value: string };

  constructor(
    private readonly seal: (contents: Contents) => string,
    readonly contents: Contents,
    { kind, value }: { kind: KindDefinition; value?: string },
    readOnly: boolean,
  ) {
    super(kind, value, readOnly, contents[3]);
  }

  value(): string {
    const { kind, presented } = this;
    if (presented !== undefined && (this.readOnly || this.closed)) return presented;
    const json = encodeState(kind, this.handle.state);
    if (json === this.#latest?.json) return this.#latest.value;
    if (byteLength(json) > kind.maxBytes) {
      const message = `A ${kind.name} can hold ${kind.maxBytes} bytes, and this would make it ${byteLength(json)}.`;
      throw new Refusal("handle_quota", message, { kind: kind.name });
    }
    const [id, createdAt] = this.contents;
    this.#latest = {
      json,
      value: stamp(kind.prefix, this.seal([id, createdAt, Date.now(), JSON.parse(json)])),
    };
    return this.#latest.value;
  }
}

/** Checks the sealed handles that a call presents. */
export async function openSealed(
  server: { keyring(): Promise<Keyring> },
  { tool, presented, caller }: LibraryCall,
): Promise<HandleStorage> {
  const keyring = await server.keyring();
  const sealer = (kind: KindDefinition) => (contents: Contents) =>
    keyring.seal(sealingContext(kind, caller.principal), JSON.stringify(contents));
  const handles: SealedHandle[] = [];
  for (const handle of presented.filter(({ kind }) => kind.sealed)) {
    const contents = await unseal(keyring, caller.principal, handle);
    handles.push(new SealedHandle(sealer(handle.kind), contents, handle, tool.readOnly));
  }
  return {
    handles,
    async mint(kind, state) {
      const minted = new SealedHandle(
        sealer(kind),
        [randomId(8), Date.now(), Date.now(), state],
        { kind },
        false,
      );
      handles.push(minted);
      return minted;
    },
    async save() {
      for (const { closed, kind, contents } of handles)
        if (closed) await deny(kind, handleKey(contents[0]), "closed");
    },
  };
}

/** Without `value`, all that the principal has of the kind. True if one handle is known to have ended. */
export async function revokeSealed(
  keyring: Keyring,
  principal: Identity,
  kind: KindDefinition,
  value?: string,
): Promise<boolean> {
  if (value === undefined) {
    await deny(kind, principalKey(kind, principal), String(Date.now()));
    return false;
  }
  const contents = await unseal(keyring, principal, { kind, value }).catch((error) => {
    if (!(error instanceof Refusal) || error.code === "store_unavailable") throw error;
  });
  if (contents) await deny(kind, handleKey(contents[0]), "revoked");
  return Boolean(contents);
}

/** Refuses unless the handle is the principal's own, and live. */
async function unseal(
  keyring: Keyring,
  principal: Identity,
  { kind, value }: HandleValue,
): Promise<Contents> {
  const parts = partsOfHandle(value);
  const opened = parts?.prefix === kind.prefix && keyring.unseal(sealingContext(kind, principal), parts.body);
  if (!opened) throw notFound(kind, value);
  const [id, createdAt, usedAt, state] = JSON.parse(opened.text) as Contents;
  const life = { createdAt, usedAt, ttlMs: kind.ttlMs, maxAgeMs: kind.maxAgeMs };
  if (statusOf(life, Date.now()) !== "live") throw endedHandle(kind, "expired");
  if (kind.denylist) {
    const [how, revokedAt] = await ask(kind, (list) =>
      Promise.all([list.get(handleKey(id)), list.get(principalKey(kind, principal))]),
    );
    if (how) throw endedHandle(kind, how === "revoked" ? how : "closed");
    if (revokedAt && createdAt <= Number(revokedAt)) throw endedHandle(kind, "revoked");
  }
  return [id, createdAt, usedAt, decodeState(kind, JSON.stringify(state))];
}

function sealingContext({ server, name }: KindDefinition, { issuer, subject }: Identity): string {
  return JSON.stringify([LAYOUT, server, name, issuer, subject]);
}

/** Not keyed, because it must stay the same when the keys rotate. */
function principalKey(kind: KindDefinition, principal: Identity): string {
  return `handleguard/principal/${bytesToHex(sha256(utf8ToBytes(sealingContext(kind, principal))))}`;
}

function handleKey(id: string): string {
  return `handleguard/handle/${id}`;
}

function deny(kind: KindDefinition, key: string, value: string): Promise<unknown> {
  const expirationTtl = Math.ceil(kind.maxAgeMs / SECOND) + DENY_MARGIN_S;
  return ask(kind, (list) => list.put(key, value, { expirationTtl }));
}

async function ask<T>(
  { name, denylist }: KindDefinition,
  question: (list: Denylist) => Promise<T>,
): Promise<T> {
  if (!denylist) throw new TypeError(`A sealed ${name} cannot be closed or revoked without a \`denylist\`.`);
  try {
    return await question(denylist);
  } catch (cause) {
    throw storeUnavailable(cause);
  }
}
