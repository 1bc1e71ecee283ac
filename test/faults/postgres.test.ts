import { describe } from "vitest";
import { POSTGRES, startPostgres } from "../support/databases.js";
import { describeFaults } from "./gateway.js";
import { NGINX } from "./nginx.js";

describe.skipIf(!POSTGRES || !NGINX)("a fleet on PostgreSQL", () => describeFaults(startPostgres));
