import { vi } from "vitest";

// Tests have too few records for a pattern to be made, so in them one is made from the first.
vi.mock(import("../../src/core/learner.js"), async (original) => {
  const { Learner, ...rest } = await original();
  return {
    ...rest,
    Learner: class extends Learner {
      constructor(make) {
        super(make, 1);
      }
    },
  };
});
