// `npm start`: loads the example and prints its tables. The lake and the stage appear in this folder.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const cli = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

function stagemerge(...args) {
  console.log(`\n$ stagemerge ${args.map((arg) => (arg.includes(" ") ? `"${arg}"` : arg)).join(" ")}`);
  const { status } = spawnSync(process.execPath, [cli, ...args], {
    cwd: new URL(".", import.meta.url),
    stdio: "inherit",
  });
  if (status !== 0) process.exit(1);
}

stagemerge("load", "changes");
for (const table of ["product", "orders", "order_line"]) {
  stagemerge("query", `SELECT * EXCLUDE (_cdc_position, _cdc_merged_at) FROM bronze.shop.${table}`);
}
