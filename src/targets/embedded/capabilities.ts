import type { Capabilities } from "../../model/engine.js";
import { quoted } from "../../model/sql-template.js";

export function embeddedCapabilities(isLakeLocal: boolean): Capabilities {
  return {
    mergeBytes: 64 << 20,
    findsLostFilesQuickly: isLakeLocal,
    quote: quoted,
    atVersion: (version) => `AT (VERSION => ${version})`,
  };
}
