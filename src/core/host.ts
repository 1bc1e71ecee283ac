/** A host as sockets take it: an IPv6 address has brackets only in a URL or beside a port. */
export function bareHost(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** The values of `Host` that mean this URL. A client may spell out the default port. */
export function hostHeadersOf({ host, port, protocol }: URL): string[] {
  return port ? [host] : [host, `${host}:${protocol === "https:" ? 443 : 80}`];
}

export function withoutFinalSlash(url: string): string {
  return url.replace(/\/+$/, "");
}
