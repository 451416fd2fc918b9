import { join } from "node:path";
import { describe } from "vitest";
import { BucketLake } from "../../../src/storage/lake/bucket-lake.js";
import { FolderLake } from "../../../src/storage/lake/folder-lake.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { openEmbeddedEngine } from "../../../src/targets/embedded/embedded-engine.js";
import { engineContract } from "../../support/engine-contract.js";

describe.each([false, true])("with deletionVectors: %s", (deletionVectors) => {
  engineContract(({ store, folder }) =>
    openEmbeddedEngine({ lake: new FolderLake(join(folder, "lake")), store, deletionVectors }),
  );
});

describe("through a cache that keeps nothing", () => {
  engineContract(({ store, folder }) =>
    openEmbeddedEngine({
      lake: new BucketLake(new FolderStore(join(folder, "lake")), 0),
      store,
      deletionVectors: true,
    }),
  );
});
