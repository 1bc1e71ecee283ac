import { expect, test } from "vitest";
import { clearableOf, clearExposure } from "../../src/app/operator/clearing.js";
import { findExposures } from "../../src/app/operator/exposure.js";
import { refusalOf } from "../support/clients.js";
import { guardOver, text } from "../support/guard.js";

async function office() {
  const hooks: { beforeClearing?: () => Promise<unknown> } = {};
  const state = await guardOver(
    { mail: { tools: { read_mail: () => text(inbox), send_mail: () => text("Sent.") } } },
    {},
    {},
    (store) => ({
      ...store,
      async transact(step) {
        if (step.write?.some(({ key, value }) => key.startsWith("exposure/") && value === null))
          await hooks.beforeClearing?.();
        return store.transact(step);
      },
    }),
  );
  let inbox = "";
  const read = (address: string) => {
    inbox = `We have moved, and our post now goes to ${address} as of this week.`;
    return state.call("alice", "read_mail");
  };
  await read("first@one.example");
  const [alice = { owner: "", user: "" }] = await findExposures(state, {});
  const look = () => clearableOf(state, alice.owner);
  return {
    hooks,
    read,
    look,
    values: async () => (await look()).traced.flatMap(({ values }) => values),
    clear: (shown: Awaited<ReturnType<typeof look>>) => clearExposure(state, alice, shown, "in a test"),
    isHeld: async (to: string) =>
      refusalOf(await state.call("alice", "send_mail", { to })) === "approval_required",
  };
}

test("lists the traced values, and none that were cleared before", async () => {
  const { values, clear, look, read, isHeld } = await office();
  expect(await values()).toContain("first@one.example");
  expect([await clear(await look()), await isHeld("first@one.example")]).toEqual([true, false]);
  await read("second@two.example");
  expect(await values()).toContain("second@two.example");
  expect(await values()).not.toContain("first@one.example");
});

test("clears nothing if a value arrived after the person looked", async () => {
  const { clear, look, read, isHeld } = await office();
  const shown = await look();
  await read("second@two.example");
  expect([await clear(shown), await isHeld("second@two.example")]).toEqual([false, true]);
});

test("nor if it arrives in the last moment", async () => {
  const { clear, look, read, isHeld, hooks } = await office();
  hooks.beforeClearing = () => read("second@two.example");
  expect([await clear(await look()), await isHeld("second@two.example")]).toEqual([false, true]);
});
