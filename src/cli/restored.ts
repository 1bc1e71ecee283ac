import type { Command } from "commander";
import { declareLoss } from "../store/loss.js";
import { describeStore } from "../store/open.js";
import { print, printJson } from "./output.js";
import { operatorCommand, withState } from "./state.js";

export default function register(program: Command): void {
  const restored = operatorCommand(program, "restored").description(
    "after restoring a backup: end all tokens, sign-ins, approvals and handles, since some may have been revoked",
  );
  restored.action(() =>
    withState(restored, async ({ vault, audit }, { config, json }) => {
      await declareLoss(vault);
      audit.record({ event: "store.restored" });
      const store = describeStore(config.store);
      if (json) printJson({ store });
      else
        print(
          `Ended the tokens, sign-ins, users' keys, approvals and handles in ${store}. Issue tokens again.`,
        );
    }),
  );
}
