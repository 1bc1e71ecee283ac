import type { HttpBindings } from "@hono/node-server";
import type { Config } from "../app/config/schema.js";
import type { State } from "../app/state.js";
import type { Principal } from "../core/principal.js";
import type { Content, Html } from "./html.js";
import type { Host } from "./sign-in/codes.js";

/** What all requests to one console share. */
export interface AppContext {
  config: Config;
  state: State;
  /** Its public address, which ends in `/console`. */
  url: URL;
  host: Host;
}

export type ConsoleEnv = { Bindings: HttpBindings };

/** The person who is signed in. */
export interface Viewer {
  principal: Principal;
  owner: string;
  /** What the issuer calls them. It is only ever shown to themselves. */
  name: string;
  isOperator: boolean;
  /** Whose records they may see and change: their own, or undefined for everyone's. */
  scope: string | undefined;
  /** Proves that a form came from one of this session's pages. */
  csrfToken: string;
}

/** What a view knows of the request that it answers. */
export interface PageContext extends AppContext {
  viewer: Viewer;
  query: URLSearchParams;
}

/** What came of a form, shown once on the next page. */
export interface Notice {
  tone: "good" | "bad";
  text: string;
}

/** One page of the console, with the forms on it. */
export interface View {
  path: string;
  title: string;
  /** One sentence under the title. */
  about: string;
  icon: Html;
  /** For others, neither the page nor its forms exist. Default: everyone who is signed in. */
  isFor?(context: PageContext): boolean;
  show(context: PageContext): Promise<Content>;
  /** A URL is another site's, to send the browser to. */
  submit?(context: PageContext, form: URLSearchParams): Promise<Notice | URL>;
}

/** A link within the console. */
export function pathTo(
  { url }: AppContext,
  path: string,
  query: Record<string, string> | URLSearchParams = {},
): string {
  const search = String(new URLSearchParams(query));
  return `${url.pathname}/${path}${search && `?${search}`}`;
}
