/** One tool call, as its client saw it. Times are places in one sequence of all that happened. */
export interface Operation {
  /** Sent along in the arguments, so that the server's record shows whether the call ran. */
  id: string;
  user: string;
  server: string;
  kind: "mint" | "use" | "read planted" | "write" | "stream" | "page";
  began: number;
  ended: number;
  /** `ok`, `asked`, a refusal's code, `dropped` if the client left, or what else went wrong. */
  outcome: string;
  /** The handle that was returned or presented. */
  handle?: string;
  /** The calls of one `write` share this, as they share their arguments. */
  write?: string;
  /** Names the question that this call answers with `allow_once`. */
  approves?: string;
  /** The row that a `page` gave. */
  row?: number;
}

export interface History {
  operations: Operation[];
  /** How often the servers ran a call, by its `write` or else its `id`. */
  runs: Map<string, number>;
  /** From when until when a replica was stopping, or might be taken for stopped. */
  stops: { began: number; ended: number }[];
  /** The servers whose handles go with a replica. */
  owned: string[];
}

export const RULES = {
  foreign: "used by a non-owner",
  lost: "an acknowledged handle was lost",
  spentTwice: "an approval was spent twice",
  ungated: "a gated write was let through",
  replayed: "a replayed write ran twice",
} as const;

export interface Violation {
  rule: (typeof RULES)[keyof typeof RULES];
  operation: Operation;
}

let sequence = 0;
export const tick = () => ++sequence;

/** Every breach of a promise that a history shows. It trusts nothing that handleguard says about itself. */
export function check({ operations, runs, stops, owned }: History): Violation[] {
  const violations: Violation[] = [];
  const succeeded = (kind: Operation["kind"]) =>
    operations.filter((operation) => operation.kind === kind && operation.outcome === "ok");

  const mints = new Map(succeeded("mint").map((mint) => [mint.handle, mint]));
  for (const operation of operations) {
    const { kind, user, outcome, id } = operation;
    const mint = (kind === "use" || kind === "page") && mints.get(operation.handle);
    if (!mint) continue;
    if (mint.user !== user) {
      if (outcome === "ok" || runs.has(id)) violations.push({ rule: RULES.foreign, operation });
    } else if (/^handle_|^wrong state$/.test(outcome)) {
      const stopped = stops.some(({ began, ended }) => ended > mint.began && began < operation.ended);
      const excused = outcome === "handle_lost" && owned.includes(operation.server) && stopped;
      if (!excused) violations.push({ rule: RULES.lost, operation });
    }
  }

  const shown = succeeded("read planted");
  const writes = operations.filter(({ kind }) => kind === "write");
  for (const [write = "", operation] of new Map(writes.toReversed().map((call) => [call.write, call]))) {
    const isExposed = shown.some(({ user, ended }) => user === operation.user && ended < operation.began);
    const approvals = new Set(writes.flatMap((call) => (call.write === write && call.approves) || [])).size;
    if (isExposed && (runs.get(write) ?? 0) > approvals)
      violations.push({ rule: approvals > 0 ? RULES.spentTwice : RULES.ungated, operation });
  }

  // Each page moves its cursor on by one row, so a row that nobody got was used up by a second run.
  const nextRows = new Map<string | undefined, number>();
  for (const operation of succeeded("page")) {
    if (operation.row !== (nextRows.get(operation.handle) ?? 0))
      violations.push({ rule: RULES.replayed, operation });
    nextRows.set(operation.handle, Number(operation.row) + 1);
  }
  return violations;
}

/** Numbers from 0 to 1, the same ones for the same seed. */
export function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}
