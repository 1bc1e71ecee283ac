import fc from "fast-check";
import { expect, test } from "vitest";
import { nodePrimitives } from "../../src/core/keys/node-primitives.js";
import { Secrets } from "../../src/core/keys/secrets.js";

test("Node's primitives and the portable ones give the same hashes, and open each other's seals", () => {
  // Short and long texts are sealed by different code.
  const text = fc.string({ unit: "binary", maxLength: 300, size: "max" });
  const property = fc.property(
    fc.uint8Array({ minLength: 32, maxLength: 32 }),
    text,
    text,
    (root, context, value) => {
      const [portable, node] = [new Secrets(root), new Secrets(root, nodePrimitives)];
      expect(node.hash(context, value)).toBe(portable.hash(context, value));
      expect(node.tryUnseal(context, portable.seal(context, value))).toBe(value);
      const sealed = node.seal(context, value);
      expect(portable.tryUnseal(context, sealed)).toBe(value);
      expect(node.tryUnseal(`${context}.`, sealed)).toBeUndefined();
      for (const altered of [sealed.slice(0, -4), sealed.slice(0, 40), `${sealed}=`, ` ${sealed}`])
        expect(node.tryUnseal(context, altered)).toBeUndefined();
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("no random bytes are given out twice, or changed afterwards", () => {
  const drawn = Array.from({ length: 1000 }, () => nodePrimitives.random(24));
  expect(new Set(drawn.map(String)).size).toBe(1000);
  expect(nodePrimitives.random(5000)).toHaveLength(5000);
});
