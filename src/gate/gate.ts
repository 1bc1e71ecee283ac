import type { AuditTrail } from "../events/audit.js";
import type { Vault } from "../store/vault.js";
import type { Json, JsonObject } from "../wire/json.js";
import { Refusal } from "../wire/refusal.js";
import { type Approval, Approvals } from "./approvals.js";
import { type Exposure, Exposures } from "./exposure.js";
import { exposeAfterLoss, LOST_RULE } from "./lost-store.js";
import { DECISIONS, decisionIn, formFor, listArguments, type Question } from "./question.js";

export type GateMode = "off" | "flagged" | "traced" | "strict";

export interface GateSettings {
  gate: GateMode;
  exposureMs: number;
  /** How long a question, and then its answer, can be used. */
  approvalTtlMs: number;
  /** The command at which a person answers when the client cannot ask. */
  approveWith: string;
}

/** A call that acts. */
export interface Attempt {
  owner: string;
  user: string;
  server: string;
  /** The tool, or else the method. */
  action: string;
  args: Json | undefined;
  /** A keyed hash of the server, tool and arguments. */
  fingerprint: () => string;
  /** Why it counts as acting. */
  acts: string;
  /** From an earlier round of this call: the client's answer to a question, or leave to go on. */
  answer?: { id: string; response: Json | undefined };
  continuation?: string;
}

/** `ask` is a form for the client to show; its answer comes back as `Attempt.answer`. */
export type Verdict = { approved: boolean; ask?: undefined } | { ask: { id: string; form: JsonObject } };

export class Gate {
  readonly exposures: Exposures;
  readonly approvals: Approvals;

  constructor(
    private readonly vault: Vault,
    private readonly audit: AuditTrail,
    private readonly settings: GateSettings,
  ) {
    this.exposures = new Exposures(vault);
    this.approvals = new Approvals(vault);
  }

  /** Lets the call through, has the client ask a person, or refuses. `read` is from `exposures.read`. */
  async judge(
    attempt: Attempt,
    read: { exposure?: Exposure; now: number; lostAt?: number },
    canAsk: boolean,
  ): Promise<Verdict> {
    const { owner, answer, continuation } = attempt;
    if (continuation && (await this.approvals.spendContinuation(continuation))) return { approved: true };

    // A person's no holds even if the exposure has gone meanwhile.
    const decide = ({ choices }: Question) => decisionIn(answer?.response, choices);
    const answered = answer && (await this.approvals.spend(owner, attempt.fingerprint(), answer.id, decide));
    if (answered) return this.#follow(attempt, answered);

    const { lostAt } = read;
    const changed =
      lostAt && (await exposeAfterLoss(this.exposures, attempt, { ...read, lostAt }, this.settings));
    const { exposure, now } = changed ? await this.exposures.read(owner) : read;
    const question = exposure && this.#question(attempt, exposure, now);
    if (!question) return { approved: false };
    const asked = { owner, epoch: exposure.epoch, question };
    const approval = await this.approvals.takeOrAsk(
      attempt.fingerprint(),
      asked,
      this.settings.approvalTtlMs,
    );
    if (approval.decision || !canAsk) return this.#follow(attempt, approval);
    return { ask: { id: approval.id, form: formFor(question) } };
  }

  #question(attempt: Attempt, exposure: Exposure, now: number): Question | undefined {
    const { gate } = this.settings;
    const flagged = exposure.flaggedUntil > now;
    if (gate === "off") return undefined;
    if (gate !== "strict") {
      if (!flagged) return undefined;
      if (Object.values(this.#grantsFor(attempt)).some((grant) => exposure.grants.includes(grant)))
        return undefined;
    }
    const { owner, user, server, action, acts, args } = attempt;
    const { sources, shown } = this.exposures.detailsOf(owner, exposure);
    return {
      user,
      server,
      action: action.slice(0, 200),
      ...listArguments(args),
      acts,
      reason: flagged
        ? sources[0]?.rule === LOST_RULE
          ? "handleguard has lost its record of what the agent was shown"
          : "the agent was shown text that looks planted to steer it"
        : "the agent was shown text from a server that is not configured as trusted",
      sources: flagged ? sources : [shown],
      choices: gate === "strict" ? ["deny", "allow_once"] : DECISIONS,
    };
  }

  async #follow(attempt: Attempt, { id, decision, epoch, question }: Approval): Promise<Verdict> {
    const { owner, user, server, action } = attempt;
    if (!decision) {
      this.audit.record({ event: "approval.pending", user, server, tool: action, approval: id });
      const message =
        `This call was not run. It needs a person's approval, because ${question.reason}. ` +
        `Ask the user to run \`${this.settings.approveWith}\` in a terminal and answer request ${id}. ` +
        "Once they say that they have, repeat the call with the same arguments.";
      throw new Refusal("approval_required", message, { approval: id });
    }
    this.audit.record({ event: "approval.decided", user, server, tool: action, reason: decision });
    if (decision === "deny") {
      throw new Refusal(
        "approval_denied",
        "The user denied this call, so it was not run. Do not try it another way.",
      );
    }
    if (decision !== "allow_once")
      await this.exposures.grant(owner, epoch, this.#grantsFor(attempt)[decision]);
    return { approved: true };
  }

  #grantsFor({ server, action }: Attempt) {
    return {
      allow_tool: this.vault.hash("grant", server, action),
      allow_server: this.vault.hash("grant", server),
    };
  }
}
