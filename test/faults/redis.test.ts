import { describe } from "vitest";
import { REDIS, startRedis } from "../support/databases.js";
import { describeFaults } from "./gateway.js";
import { NGINX } from "./nginx.js";

describe.skipIf(!REDIS || !NGINX)("a fleet on Redis", () => describeFaults(startRedis));
