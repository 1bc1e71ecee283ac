// What all of a company's servers share: each calls `handleguard(name, convention)`.
import type { Convention } from "handleguard";

export const convention: Convention = {
  store: process.env.REDIS_URL,
  namespace: "acme",
  ceilings: { ttl: "1h", maxAge: "8h" },
  quota: { count: 50 },
  reasons: ["large", "live", "integrity"],
  explain: ({ message }) => `${message} See https://help.example.com/mcp.`,
};
