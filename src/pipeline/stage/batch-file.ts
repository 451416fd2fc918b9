import type { FormatName } from "../../model/store.js";
import { fileFormat } from "../../storage/files/file-format.js";
import { type BatchFile, ChangeColumns } from "./change-columns.js";
import { ordinalsInFormat1 } from "./format-1.js";

export async function encodeBatchFile(format: FormatName, { file }: ChangeColumns): Promise<Uint8Array> {
  return (await fileFormat(format)).writeText(new Map(Object.entries(file)));
}

export async function decodeBatchFile(format: FormatName, bytes: Buffer, batch: number): Promise<ChangeColumns> {
  const file = Object.fromEntries(await (await fileFormat(format)).readText(bytes)) as BatchFile;
  // Stage format 1 lacks this column, and the times of sending.
  file.ordinal ??= ordinalsInFormat1(file.position, file.flags);
  return new ChangeColumns(batch, file);
}
