// The JSON API through which a bot lists held calls, and answers them on a person's word.
import type { IncomingMessage } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as z from "zod";
import { matchesAny } from "../../auth/inbound/access.js";
import { AuthError } from "../../auth/inbound/auth-error.js";
import { bearerToken } from "../../auth/inbound/authenticator.js";
import { findToken, type Mandate, type TokenEntry, tokenKindOf } from "../../auth/inbound/personal-tokens.js";
import { inert } from "../../core/inert.js";
import { messageOf } from "../../core/log.js";
import { Refusal } from "../../core/refusal.js";
import { KB } from "../../core/size.js";
import { describeAnswer, type RequestSummary } from "../../guard/approvals/answers.js";
import {
  answerApproval,
  cursorOf,
  findRequest,
  isCursor,
  pendingApprovals,
} from "../../guard/approvals/approvals.js";
import { DECISIONS } from "../../guard/approvals/question.js";
import { HttpError, readBody } from "../../proxy/http/reading.js";
import { baseAmong, type Pages, pathOf } from "../../proxy/http/router.js";
import type { Config } from "../config/schema.js";
import type { State } from "../state.js";
import { issuersOfPeople, mayAnswer } from "./answerers.js";
import { requestJson } from "./json.js";

const APPROVALS_API_PATH = "/api/approvals";
const MAX_BODY_BYTES = 4 * KB;
const LIMIT_HELP = "must be a whole number from 1 to 100";
const PERSON_HELP = "must be the subject of the person who decided";
const NOT_FOUND = "There is no such request. It has expired, or this token is not for its caller.";

const listQuery = z.strictObject({
  limit: z.coerce.number(LIMIT_HELP).int(LIMIT_HELP).min(1, LIMIT_HELP).max(100, LIMIT_HELP).default(20),
  after: z.string().refine(isCursor, "must be the `next` of an earlier page").optional(),
});

const answerBody = z.strictObject({
  decision: z.enum(DECISIONS, `must be one of: ${DECISIONS.join(", ")}`),
  onBehalfOf: z.string(PERSON_HELP).min(1, PERSON_HELP).max(255, PERSON_HELP),
});

type Bot = TokenEntry & { mandate: Mandate };

/** Everything is in the store, so any replica answers. */
export function approvalsApi(config: Config, state: State, publicUrl: string): Pages {
  const { vault, audit, log } = state;
  // A proxy in front may or may not strip the public URL's own path.
  const bases = [new URL(publicUrl + APPROVALS_API_PATH).pathname, APPROVALS_API_PATH];
  const baseOf = (path: string) => baseAmong(bases, path);

  async function authenticate({ headers }: IncomingMessage): Promise<Bot> {
    const token = bearerToken(headers.authorization) ?? "";
    const entry = tokenKindOf(token) === "approvals" ? await findToken(vault, token) : undefined;
    const mandate = entry?.mandate;
    if (mandate && issuersOfPeople(config.auth).includes(mandate.issuer)) return { ...entry, mandate };
    const message = mandate
      ? `This token is for the users of ${mandate.issuer}, which is not this gateway's issuer. Issue one with its configuration.`
      : 'Send a live token from `handleguard approvals token` as "Authorization: Bearer <token>". No other works here.';
    const reason = mandate
      ? `token ${entry.id} is for another issuer`
      : "no live token for the approvals API";
    throw new AuthError(401, message, { reason, challenge: 'Bearer realm="approvals"' });
  }

  /** One that is not the bot's to see gets the same answer as one that does not exist. */
  async function requestFor(bot: Bot, id: string) {
    const request = await findRequest(vault, id);
    if (request && isFor(bot, request)) return request;
    throw new HttpError(404, NOT_FOUND);
  }

  const router = new Hono<{ Bindings: HttpBindings; Variables: { bot: Bot } }>({
    getPath: (_request, options) => {
      const path = options?.env ? pathOf(options.env.incoming) : "";
      return path.slice(baseOf(path)?.length) || "/";
    },
  })
    .use(async (c, next) => {
      // A bot is never a web page. With that and its token, DNS rebinding gains nothing, so any `Host` will do.
      if (c.req.header("origin") !== undefined) throw new HttpError(403, "This API is not for web pages.");
      c.set("bot", await authenticate(c.env.incoming));
      return next();
    })
    .get("/", async (c) => {
      const { limit, after = "" } = checked(listQuery, c.req.query());
      const waiting = (await pendingApprovals(vault)).filter((approval) => isFor(c.var.bot, approval));
      const rest = waiting.filter((approval) => cursorOf(approval) > after);
      const last = rest.length > limit ? rest[limit - 1] : undefined;
      const approvals = rest.slice(0, limit).map(requestJson);
      return c.json({ approvals, total: waiting.length, next: last && cursorOf(last) });
    })
    .get("/:id", async (c) => c.json(requestJson(await requestFor(c.var.bot, c.req.param("id")))))
    .post("/:id/answer", async (c) => {
      const { bot } = c.var;
      const { decision, onBehalfOf } = checked(answerBody, await readJson(c.env.incoming));
      const request = await requestFor(bot, c.req.param("id"));
      // Only the issuer could vouch for the person's groups and roles.
      const person = { issuer: bot.mandate.issuer, subject: onBehalfOf, scopes: [], groups: [] };
      if (!mayAnswer(vault, config, person, request)) {
        const reason = `${inert(onBehalfOf)} may not answer request ${request.id}`;
        const who = request.question.approvers
          ? "its approvers"
          : "its user, or an operator named under `users`";
        throw new AuthError(403, `${reason}. That is for ${who}.`, {
          reason: `${reason}, with token ${bot.id}`,
        });
      }
      if (!("answer" in request) && !request.question.choices.includes(decision))
        throw new HttpError(
          400,
          `For this call, decision must be one of: ${request.question.choices.join(", ")}.`,
        );

      const where = `by ${bot.user} (token ${bot.id}) on behalf of ${onBehalfOf}`;
      const standing = await answerApproval(state, request, decision, where, {
        answeredBy: bot.user,
        onBehalfOf,
      });
      if (!standing) throw new HttpError(404, NOT_FOUND);
      if (standing.answer.decision === decision) return c.json(requestJson(standing));
      return c.json({ error: describeAnswer(standing), ...requestJson(standing) }, 409);
    })
    .notFound((c) => {
      const error = `Under ${APPROVALS_API_PATH} there are GET /, GET /ID and POST /ID/answer.`;
      return c.json({ error }, 404);
    })
    .onError((error, c) => {
      if (error instanceof AuthError) {
        audit.record({ event: "auth.refused", reason: error.reason });
        c.header("www-authenticate", error.challenge);
      }
      if (error instanceof AuthError || error instanceof HttpError)
        return c.json({ error: error.message }, error.status as ContentfulStatusCode);
      log.error({ cause: messageOf(error.cause ?? error) }, "The approvals API failed.");
      const advice = "handleguard could not finish that. It is safe to try again; the log says more.";
      return c.json({ error: advice }, error instanceof Refusal ? 503 : 500);
    });

  // By default the adapter replaces the global Request and Response, which the rest of the gateway uses too.
  const listener = getRequestListener(router.fetch, { overrideGlobalObjects: false });
  return (request, response, path) => {
    if (baseOf(path) === undefined) return false;
    response.setHeader("cache-control", "no-store").setHeader("x-content-type-options", "nosniff");
    void listener(request, response);
    return true;
  };
}

function isFor({ servers, mandate }: Bot, { question: { server, caller } }: RequestSummary): boolean {
  return (
    !!caller && (servers?.includes(server) ?? true) && matchesAny(mandate.callers, { ...caller, scopes: [] })
  );
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const body = await readBody(request, MAX_BODY_BYTES, () => "This body is too large for an answer.");
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw new HttpError(400, 'The body must be JSON, such as {"decision": "deny", "onBehalfOf": "alice"}.');
  }
}

function checked<T>(schema: z.ZodType<T>, input: unknown): T {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${[...path, message].join(" ")}.`);
  throw new HttpError(400, inert(problems.join(" "), 500));
}
