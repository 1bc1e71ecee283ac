import { randomId } from "../keys/random.js";
import type { Vault } from "../store/vault.js";
import type { Decision, Question } from "./question.js";

/** A question about one call of one principal, and a person's answer once there is one. */
export interface Approval {
  key: string;
  /** Short enough to type. It names the question and approves nothing. */
  id: string;
  owner: string;
  /** Of the exposure that the person is shown. */
  epoch: string;
  askedAt: number;
  expiresAt: number;
  question: Question;
  decision?: Decision;
}

const PREFIX = "approval/";

export class Approvals {
  constructor(private readonly vault: Vault) {}

  /**
   * Spends the decision that waits for this call, if one does. Otherwise gives the pending question,
   * putting it first if need be. `call` is a keyed hash of the server, tool and arguments.
   */
  takeOrAsk(
    call: string,
    asked: Pick<Approval, "owner" | "epoch" | "question">,
    ttlMs: number,
  ): Promise<Approval> {
    const key = keyOf(asked.owner, call);
    return this.vault.update([key], ([raw], now) => {
      const waiting = this.#open(key, raw);
      if (waiting?.decision) return { write: [{ key, value: null }], result: waiting };
      const id = waiting?.epoch === asked.epoch ? waiting.id : randomId(5);
      const approval = { ...asked, key, id, askedAt: now, expiresAt: now + ttlMs };
      return { write: [{ key, value: this.vault.seal(key, approval), ttlMs }], result: approval };
    });
  }

  /** Answers a question and spends it in one step. Undefined if it has expired or was spent already. */
  spend(owner: string, call: string, id: string, decide: (question: Question) => Decision | undefined) {
    const key = keyOf(owner, call);
    return this.vault.update<Approval | undefined>([key], ([raw]) => {
      const approval = this.#open(key, raw);
      if (approval?.id !== id) return { result: undefined };
      // What a person said at the terminal meanwhile comes first.
      const decision = approval.decision ?? decide(approval.question);
      return { write: decision ? [{ key, value: null }] : [], result: { ...approval, decision } };
    });
  }

  /** Leaves a decision for the repeated call to spend. False if the question is no longer pending. */
  decide({ key, id }: Approval, decision: Decision): Promise<boolean> {
    return this.vault.update([key], ([raw], now) => {
      const approval = this.#open(key, raw);
      if (approval?.id !== id || approval.decision) return { result: false };
      // The agent gets as long to repeat the call as the person had to answer.
      const ttlMs = approval.expiresAt - approval.askedAt;
      return {
        write: [
          { key, value: this.vault.seal(key, { ...approval, decision, expiresAt: now + ttlMs }), ttlMs },
        ],
        result: true,
      };
    });
  }

  async isPending({ key, id }: Approval): Promise<boolean> {
    const approval = this.#open(key, (await this.vault.transact({ read: [key] })).values[0]);
    return approval?.id === id && !approval.decision;
  }

  /** Everyone's, or one owner's. Oldest first. */
  async pending(owner?: string): Promise<Approval[]> {
    const found: Approval[] = [];
    for await (const { key, value } of this.vault.scan(owner ? keyOf(owner, "") : PREFIX))
      found.push(this.vault.unseal(key, value));
    return found.filter(({ decision }) => !decision).sort((a, b) => a.askedAt - b.askedAt);
  }

  /** Lets an approved call go on once more, after the server has asked the client for input. */
  async issueContinuation(ttlMs: number): Promise<string> {
    const id = randomId();
    await this.vault.transact({ write: [{ key: this.#continuationKey(id), value: "1", ttlMs }] });
    return id;
  }

  async spendContinuation(id: string): Promise<boolean> {
    const write = [{ key: this.#continuationKey(id), value: null, expect: "1" }];
    return (await this.vault.transact({ write })).committed;
  }

  #continuationKey(id: string): string {
    return `continuation/${this.vault.hash("continuation", id)}`;
  }

  #open(key: string, raw: string | null | undefined): Approval | undefined {
    return raw ? this.vault.unseal(key, raw) : undefined;
  }
}

function keyOf(owner: string, call: string): string {
  return `${PREFIX}${owner}/${call}`;
}
