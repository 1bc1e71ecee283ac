// Some values of the configuration are compiled to functions, which a reload could not compare.

const sources = new WeakMap<object, unknown>();

export function compiledFrom<T extends object>(source: unknown, compiled: T): T {
  sources.set(compiled, source);
  return compiled;
}

/** With each compiled value's source in its place. A function without one stays, and so counts as changed. */
export function asWritten(value: unknown): unknown {
  if (sources.has(value as object)) return sources.get(value as object);
  if (Array.isArray(value)) return value.map(asWritten);
  if (typeof value !== "object" || !value || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, asWritten(child)]));
}
