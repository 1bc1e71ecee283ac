import { expect, it } from "vitest";
import { openState } from "../../src/app/state.js";
import { Cancellation } from "../../src/core/cancellation.js";
import { silentLog } from "../../src/core/log.js";
import { LOCAL_USER } from "../../src/core/principal.js";
import { Sessions } from "../../src/proxy/http/sessions.js";
import { UNINITIALIZED_CLIENT } from "../../src/proxy/peer.js";
import { Session } from "../../src/proxy/session.js";
import { Subscribers } from "../../src/proxy/upstream/subscribers.js";
import type { Loose } from "../fixtures/server/rpc.js";
import { atEnd, envFor, scratch } from "../support/cli.js";

it("one user's flood of sessions ends no call of another's, and none of their sessions", async () => {
  const state = await openState({ store: "memory" }, silentLog, envFor(scratch()));
  atEnd(state.close);
  const endpoint: Loose = {
    policy: { name: "one" },
    upstream: { subscribers: new Subscribers(), whoIs: () => "" },
    watch: () => () => {},
  };
  const sessions = new Sessions(
    "one",
    (user, profile) => new Session(endpoint, user, profile),
    state.vault,
    1000,
  );
  atEnd(() => sessions.close());
  const ada = { ...LOCAL_USER, subject: "ada" };
  const [busy, idle] = [
    await sessions.create(ada, UNINITIALIZED_CLIENT),
    await sessions.create(ada, UNINITIALIZED_CLIENT),
  ];
  const call = new Cancellation();
  busy.inFlight.track(1, call, () => new Promise(() => {}));

  for (let count = 0; count < 10_000; count++) await sessions.create(LOCAL_USER, UNINITIALIZED_CLIENT);
  expect(call.aborted).toBe(false);
  const found = await sessions.find(ada, idle.id);
  expect(found).toBe(idle);
  expect(found.session.profile).toEqual(UNINITIALIZED_CLIENT);
});
