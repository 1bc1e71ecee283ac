import { fileURLToPath } from "node:url";

/** Follows redirects with cookies, as a browser does, and only on loopback. `edit` may change each address. It gives the redirect to one that it `stopsAt`. */
export async function browse(
  start: URL,
  edit: (url: URL) => void | Promise<void> = () => {},
  stopsAt: (url: URL) => boolean = () => false,
): Promise<Response> {
  const cookies = new Map<string, string>();
  for (let url = new URL(start); ; ) {
    if (url.hostname !== "127.0.0.1") throw new Error(`Not on loopback: ${url}`);
    await edit(url);
    const response = await fetch(url, {
      redirect: "manual",
      headers: { cookie: [...cookies.values()].join("; ") },
    });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.replace(/=.*/, ""), cookie.replace(/;.*/, ""));
    }
    const location = response.headers.get("location");
    if (!location || stopsAt(new URL(location, url))) return response;
    url = new URL(location, url);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await browse(new URL(String(process.argv[2])));
