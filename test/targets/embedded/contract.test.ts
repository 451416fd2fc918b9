import { join } from "node:path";
import { openEmbeddedEngine } from "../../../src/targets/embedded/embedded-engine.js";
import { engineContract } from "../../support/engine-contract.js";

engineContract(({ store, folder }) => openEmbeddedEngine({ lake: join(folder, "lake"), store }));
