import { defineConfig } from "vitest/config";

/** Long by nature: faults and floods, the conformance suite, every client's settings, third-party programs, a browser. */
const LONG = [
  "test/faults/**/*.test.ts",
  "test/protocol/{bad-clients,conformance}.test.ts",
  "test/setup/{dialects,projects}.test.ts",
  "test/real-servers/**/*.test.ts",
  "test/clients/**/*.test.ts",
  "test/limits/{memory-cap,backpressure}.test.ts",
  "test/library/{example-fleet,example-data,processes}.test.ts",
  "test/store/network.test.ts",
  "test/team/long/**/*.test.ts",
  "test/{apps,console}/browser.test.ts",
];
const INSTALL = ["test/install/**/*.test.ts"];

export default defineConfig({
  test: {
    projects: [
      { name: "quick", include: ["test/**/*.test.ts"], exclude: [...LONG, ...INSTALL, "**/node_modules"] },
      { name: "long", include: LONG },
      { name: "install", include: INSTALL },
    ].map((test) => ({ extends: true, test })),
    // Loading the sources anew for each file costs more than most files' tests. setup.ts cleans up between files.
    isolate: false,
    setupFiles: "test/support/setup.ts",
    // Many tests start real processes, and a small machine starts them slowly.
    testTimeout: 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
