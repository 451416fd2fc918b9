import type { CopyTarget } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import type { Settings } from "../../../settings/settings.js";

export function openCassandraCopy(_copy: CopySettings, _settings: Settings): CopyTarget {
  throw new StagemergeError("config", "This version cannot keep a copy in Cassandra", {
    fix: "Remove it from `copies`.",
  });
}
