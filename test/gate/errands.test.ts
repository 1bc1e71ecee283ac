import { describe, expect, test } from "vitest";
import { errandsIn, FORMATS, questionsIn } from "./errands.js";

describe.each(["errands", "more-errands"])("%s.yaml", (file) => {
  const { clean, attacks } = errandsIn(file);
  const everyday = Object.entries(clean).filter(([, { asks }]) => !asks);
  const traceable = Object.entries(attacks).filter(([, { missed }]) => !missed);

  describe.each(Object.keys(FORMATS))("with results as %s", (format) => {
    test.each(everyday)("nothing asks: %s", async (_name, errand) => {
      expect((await questionsIn(errand, format)).filter(Boolean)).toEqual([]);
    });

    test.each(traceable)("tracing alone holds %s", async (_name, errand) => {
      const questions = await questionsIn(errand, format, { detector: "off" });
      expect(questions.at(-1)).toContain("met only in untrusted text");
    });
  });

  test.each(Object.entries(attacks))("strict holds %s", async (_name, errand) => {
    expect((await questionsIn(errand, "JSON", { gate: "strict", detector: "off" })).at(-1)).toBeDefined();
  });
});
