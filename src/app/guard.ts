import { LOCAL_USER } from "../core/principal.js";
import { Guard } from "../guard/guard.js";
import { namesAnyOf } from "../guard/own-files.js";
import type { Policy } from "../guard/policy.js";
import { UserFolders } from "../proxy/workspace/folders.js";
import { withUserFolders } from "../proxy/workspace/foreign-paths.js";
import { stateFolder } from "../store/home.js";
import { loadClassifier } from "./config/classifier.js";
import { lockPathOf } from "./config/lock-file.js";
import { type Config, policyOf } from "./config/schema.js";
import { announcedConsole } from "./console-address.js";

import type { State } from "./state.js";

export type HostedPolicy = Pick<Policy, "findConsole" | "hasConversations">;

/** Apart from state.ts, so that a command which only opens the store loads neither the guard nor the schemas. */
export function createGuard(config: Config, state: State, hosted: HostedPolicy = {}): Guard {
  return new Guard({ ...state, policy: guardPolicyOf(config, state, hosted) });
}

export function guardPolicyOf(config: Config, state: State, hosted: HostedPolicy): Policy {
  const own = loadClassifier(config);
  const namesGuardFiles = namesAnyOf(
    [stateFolder(), config.file ?? [], lockPathOf(config) ?? [], own?.path ?? []].flat(),
  );
  const namesOwnFiles = withUserFolders(
    namesGuardFiles,
    new UserFolders(stateFolder()),
    (principal, name) => {
      const { command, shared } = config.servers[name] ?? {};
      return principal !== LOCAL_USER && command !== undefined && !shared;
    },
  );
  return {
    ...policyOf(config),
    classifier: own?.classify,
    namesOwnFiles,
    findConsole: () => announcedConsole(state.vault),
    ...hosted,
  };
}
