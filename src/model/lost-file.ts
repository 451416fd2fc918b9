import { StagemergeError } from "./errors.js";
import type { TableName } from "./table-name.js";

export function describeLostFile(path: string): string {
  return `its data file ${path} is lost`;
}

export function lostFileError(table: TableName, path: string): StagemergeError {
  return new StagemergeError("damaged", describeLostFile(path), {
    fix: `Put the file back, or run \`stagemerge remerge ${table}\` to build the table again from the kept batches.`,
  });
}
