import { join } from "node:path";
import { describe } from "vitest";
import { openEmbeddedEngine } from "../../../src/targets/embedded/embedded-engine.js";
import { engineContract } from "../../support/engine-contract.js";

describe.each([false, true])("with deletionVectors: %s", (deletionVectors) => {
  engineContract(({ store, folder }) => openEmbeddedEngine({ lake: join(folder, "lake"), store, deletionVectors }));
});
