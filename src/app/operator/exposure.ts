import type { Names } from "../../core/principal.js";
import { allowedPrefix } from "../../guard/approvals/decisions.js";
import { conversationOfScope } from "../../guard/conversations/conversation.js";
import { listExposures } from "../../guard/taint/exposure.js";
import { ownerOfScope } from "../../guard/taint/scopes.js";
import type { Source } from "../../guard/taint/source.js";
import { update } from "../../store/commit.js";
import { People } from "../../store/people.js";
import type { State } from "../state.js";

/** What one principal was shown, in all their conversations. */
export interface Exposed extends Names {
  owner: string;
  user: string;
  /** Null if nothing flagged counts any more. */
  flaggedUntil: number | null;
  /** The first untrusted text. */
  shown: Source;
  /** What is flagged. */
  sources: Source[];
  /** The latest texts by outsiders that still count. */
  outsiders: Source[];
  /** Those that a client's hooks have named, if their texts still count. */
  conversations?: { id: string; folder?: string; flagged: boolean }[];
}

/** `user` is a subject, a name or a mail. */
export async function findExposures(
  { vault }: Pick<State, "vault">,
  only: { user?: string; owner?: string },
): Promise<Exposed[]> {
  const found = new Map<string, Exposed>();
  const { now } = await vault.transact({});
  const merged = (some: Source[], more: Source[] = []) => [
    ...new Map([...some, ...more].map((source) => [`${source.id} ${source.excerpt}`, source])).values(),
  ];
  for await (const { scope, exposure, details } of listExposures(vault, only.owner)) {
    const { user, shown } = details;
    const owner = ownerOfScope(scope);
    const entry = found.get(owner) ?? { owner, user, flaggedUntil: null, shown, sources: [], outsiders: [] };
    if (exposure.flaggedUntil > now) {
      entry.flaggedUntil = Math.max(entry.flaggedUntil ?? 0, exposure.flaggedUntil);
      entry.sources = merged(entry.sources, details.sources);
    }
    if ((exposure.outsider?.until ?? 0) > now) entry.outsiders = merged(entry.outsiders, details.outsiders);
    const flagged = exposure.flaggedUntil > now;
    const counts = flagged || Math.max(exposure.outsider?.until ?? 0, exposure.files?.until ?? 0) > now;
    const named =
      counts && scope !== owner && (await update(vault, [], (tx) => conversationOfScope(tx, scope)));
    if (named)
      entry.conversations = [...(entry.conversations ?? []), { id: named.id, folder: named.folder, flagged }];
    found.set(owner, entry);
  }
  const people = new People(vault);
  return (await people.named([...found.values()])).filter(await people.matcher(only.user));
}

/** Takes back every `allow_destination` of one principal, or of all. Gives how many there were. */
export async function forgetDestinations({ vault }: State, owner?: string): Promise<number> {
  let count = 0;
  for await (const { key } of vault.scan(allowedPrefix(owner))) {
    await vault.transact({ write: [{ key, value: null }] });
    count++;
  }
  return count;
}
