/** For `vi.mock` of core/learner.js: a pattern is made from the first record. */
export async function withQuickLearner(original) {
  const { Learner, ...rest } = await original();
  return {
    ...rest,
    Learner: class extends Learner {
      constructor(make) {
        super(make, 1);
      }
    },
  };
}
