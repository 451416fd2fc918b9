import { createRequire } from "node:module";
import { CliCommand } from "./command.js";
import { batches } from "./commands/batches.js";
import { ddl } from "./commands/ddl.js";
import { discards } from "./commands/discards.js";
import { doctor } from "./commands/doctor.js";
import { drop } from "./commands/drop.js";
import { dropSlot } from "./commands/drop-slot.js";
import { erase } from "./commands/erase.js";
import { init } from "./commands/init.js";
import { load } from "./commands/load.js";
import { move, register } from "./commands/move.js";
import { log, pause, resume } from "./commands/operate.js";
import { query } from "./commands/query.js";
import { epoch, rebind, release, sweep } from "./commands/recovery.js";
import { remerge } from "./commands/remerge.js";
import { run } from "./commands/run.js";
import { snapshot } from "./commands/snapshot.js";
import { status } from "./commands/status.js";
import { verify } from "./commands/verify.js";

const { version } = createRequire(import.meta.url)("stagemerge/package.json") as { version: string };

export const program = new CliCommand("stagemerge")
  .description("Keeps Delta tables equal to a source database, from GoldenGate and Debezium change records.")
  .version(version)
  .option("-c, --config <file>", "settings file (default: stagemerge.yaml, if there is one)")
  .examples(
    "stagemerge load changes/",
    'stagemerge query "SELECT * FROM bronze.shop.item"',
    "stagemerge status",
    "stagemerge help remerge",
  );

for (const command of [
  load,
  run,
  query,
  status,
  init,
  doctor,
  snapshot,
  verify,
  remerge,
  batches,
  discards,
  ddl,
  log,
  pause,
  resume,
  release,
  drop,
  dropSlot,
  erase,
  epoch,
  sweep,
  move,
  register,
  rebind,
]) {
  program.addCommand(command.configureHelp({ showGlobalOptions: true }));
}
