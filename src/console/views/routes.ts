import { Hono } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import { MINUTE } from "../../core/duration.js";
import { HttpError } from "../../proxy/http/reading.js";
import {
  type AppContext,
  type ConsoleEnv,
  type Notice,
  type PageContext,
  pathTo,
  type View,
} from "../context.js";
import { Cookie, readForm } from "../http.js";
import { viewPage } from "../layout.js";
import { queryOfSearch } from "../search.js";
import { redirectingPage } from "../sign-in/pages.js";
import type { ConsoleSessions } from "../sign-in/sessions.js";
import { accounts } from "./accounts.js";
import { activity } from "./activity.js";
import { approvalList, approvals, waitingFor } from "./approvals.js";
import { catalog } from "./catalog.js";
import { handles } from "./handles.js";
import { keys } from "./keys.js";
import { lifetimes } from "./lifetimes.js";
import { tools } from "./tools.js";

/** In the order of the menu. */
const VIEWS: readonly View[] = [approvals, handles, activity, tools, catalog, accounts, keys, lifetimes];

type SignedIn = ConsoleEnv & { Variables: { context: PageContext; form?: URLSearchParams } };

/** All that needs a session. A posted form must also carry that session's CSRF token. */
export function viewRoutes(app: AppContext, sessions: ConsoleSessions) {
  const { vault } = app.state;
  const noticeCookie = new Cookie("notice", app.url);

  return new Hono<SignedIn>()
    .use(async (c, next) => {
      const page = c.req.path.slice(1);
      const query = new URL(c.req.url).searchParams;
      const viewer = await sessions.viewerOf(c);
      if (!viewer && page === "live") throw new HttpError(403, "Sign in first.");
      if (!viewer) {
        const wanted = query.size > 0 ? `${page}?${query}` : page;
        return c.redirect(pathTo(app, "sign-in", page === "sign-out" ? {} : { next: wanted }), 303);
      }
      const form = c.req.method === "POST" ? await readForm(c) : undefined;
      if (form && !(await timingSafeEqual(form.get("token") ?? "", viewer.csrfToken)))
        throw new HttpError(
          403,
          "This form is from another session, so nothing was changed. Reload the page.",
        );
      c.set("context", { ...app, viewer, query });
      c.set("form", form);
      return next();
    })
    .get("/live", async (c) => c.html(approvalList(c.var.context, await waitingFor(c.var.context)).source))
    .post("/sign-out", async (c) => {
      await sessions.end(c);
      return c.redirect(pathTo(app, "sign-in"), 303);
    })
    .all("*", async (c) => {
      const { context, form } = c.var;
      const views = VIEWS.filter((view) => view.isFor?.(context) ?? true);
      const current = views.find(({ path }) => `/${path}` === c.req.path);
      if (!current) throw new HttpError(404, "There is no such page, or it is not for you.");
      if (form?.has("q")) return c.redirect(pathTo(app, current.path, queryOfSearch(context, form)), 303);
      // Sealed, so that no other site can choose the text that the console shows.
      const purpose = `console/notice/${context.viewer.owner}`;
      if (form && current.submit) {
        const outcome = await current.submit(context, form);
        if (outcome instanceof URL)
          return c.html(redirectingPage(app, outcome).source, 200, { refresh: `0; url=${outcome}` });
        noticeCookie.set(c, vault.seal(purpose, outcome), MINUTE);
        return c.redirect(pathTo(app, current.path, context.query), 303);
      }
      const sealed = noticeCookie.take(c);
      const notice = sealed ? vault.tryUnseal<Notice>(purpose, sealed) : undefined;
      const [content, { length: waiting }] = await Promise.all([current.show(context), waitingFor(context)]);
      return c.html(viewPage(context, { views, current, waiting, notice }, content).source);
    });
}
