import { Random } from "./random.js";
import type { Round } from "./round.js";
import { SIDE_TABLES } from "./side-tables.js";

/** How the records were saved. */
export type Form = "values" | "console" | "kcat" | "kcat-json" | "unwrapped" | "avro" | "avro-json";

/** What differs between the seeds of one round. */
export interface Variant {
  form: Form;
  /** What tells stagemerge the types of the columns. */
  typesFrom: "schemas" | "ddl" | "dictionary" | "settings";
  /** When a column is excluded, or that the source renames it while it is. */
  exclusion?: "from the start" | "later" | "renamed";
  /** The `kind` of one of `SIDE_TABLES`. */
  sideTables: string;
}

const FORMS: Form[] = ["values", "values", "console", "kcat", "kcat-json", "unwrapped", "unwrapped"];
/** These are made from the records' schemas. */
const AVRO_FORMS: Form[] = ["avro", "avro", "avro-json", "avro-json"];

export function variantOf(seed: number, round: Round): Variant {
  const random = new Random(`variant ${seed}`);
  const isMysql = round.dialect === "mysql";
  const form = random.pick(round.schemas ? [...FORMS, ...AVRO_FORMS] : FORMS);
  // No `types` entry gives the scale of a decimal in Base64.
  const hasDictionary = random.chance(0.5) || round.decimalMode === "precise";
  const withoutSchemas = isMysql ? "ddl" : hasDictionary ? "dictionary" : "settings";
  // Nothing that PostgreSQL sends would show a rename.
  const exclusion = random.pick(["from the start", "later", isMysql ? "renamed" : "from the start"] as const);
  // They take turns, so that any 60 seeds in a row have every kind.
  const kinds = SIDE_TABLES.filter(({ dialects }) => dialects.includes(round.dialect));
  const sideTables = kinds[(Math.floor(round.number / 2) * 10 + (seed % 10)) % kinds.length].kind;
  return {
    form,
    typesFrom: round.schemas && form !== "avro-json" ? "schemas" : withoutSchemas,
    exclusion: random.chance(0.4) ? exclusion : undefined,
    sideTables,
  };
}

/** Whether the saved records have their Kafka keys. */
export function hasMessageKeys({ form }: Variant): boolean {
  return form === "console" || form === "kcat" || form === "kcat-json" || form === "avro-json";
}
