import { spawnSync } from "node:child_process";
import { prerequisite } from "./prerequisite.js";
import { WEED } from "./s3-server.js";

export { type S3Server, type S3User, s3Environment, startS3 } from "./s3-server.js";

export const hasS3: boolean = prerequisite(
  "SeaweedFS (weed on PATH, or named by STAGEMERGE_TEST_WEED)",
  spawnSync(WEED, ["version"]).status === 0,
);
