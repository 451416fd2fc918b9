import { StagemergeError } from "../../model/errors.js";
import { type DatabaseSettings, databaseSettings } from "../../settings/database-settings.js";
import { sameSourceTable } from "../../settings/map/table-pattern.js";
import { SourceDatabase } from "../../sources/database/source-database.js";
import { readDictionaryExport } from "../../sources/exports/dictionary-export.js";
import { type SeenTable, tablesInSample } from "./sample.js";

export interface Inputs {
  replicat?: string;
  database?: string;
  dictionaries: string[];
  samples: string[];
}

/** Tells the kinds of input apart by their names. */
export function sortInputs(given: string[]): Inputs {
  const left = new Set(given);
  const take = (pattern: RegExp): string[] => [...left].filter((input) => pattern.test(input) && left.delete(input));
  const [database, secondDatabase] = take(/^[\w+:]+:(\/\/|@)/);
  const [replicat, secondReplicat] = take(/\.prm$/i);
  if (secondDatabase ?? secondReplicat) {
    const fix = "Make a folder with its own settings for each.";
    throw new StagemergeError("config", "One settings file takes one database and one parameter file", { fix });
  }
  const { error } = databaseSettings.optional().safeParse(database === undefined ? undefined : { url: database });
  if (error)
    throw new StagemergeError("config", "That is no URL of a database", { fix: `It is ${error.issues[0]?.message}.` });
  return { database, replicat, dictionaries: take(/\.(csv|tsv|dsv)$/i), samples: [...left] };
}

/** The tables that the inputs describe. Where several describe one table, a dictionary counts before a sample. */
export async function tablesIn(
  { dictionaries, samples }: Inputs,
  database: DatabaseSettings | undefined,
): Promise<SeenTable[]> {
  const tables = database ? await SourceDatabase.use(database, (source) => source.tables()) : [];
  for (const path of dictionaries) tables.push(...(await readDictionaryExport(path)));
  if (samples.length > 0) tables.push(...(await tablesInSample(samples)));
  return tables.filter(
    ({ table }, index) => tables.findIndex((other) => sameSourceTable(other.table, table)) === index,
  );
}
