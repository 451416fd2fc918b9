import { z } from "zod";
import { ENGINE_NAMES } from "../model/engines.js";
import { MODES, SETTABLE_MODES } from "../model/modes.js";
import { parseDeclaredType, TYPE_SPELLINGS } from "../model/types/declared-type.js";
import { isTimeZone } from "../model/values/zones.js";
import { copySettings } from "./copies/copy-settings.js";
import { dataStreamSettings } from "./data-stream-settings.js";
import { databaseSettings } from "./database-settings.js";
import { ddlSettings } from "./ddl-settings.js";
import { count, duration, listOf, parsed, size, tablePattern, text, word } from "./fields.js";
import { formatSettings } from "./format-settings.js";
import { kafkaSettings } from "./kafka-settings.js";
import { checkLayout, layoutFields } from "./layout-settings.js";
import { checkKeys, keysField } from "./map/key-settings.js";
import { shapingFields } from "./map/shaping-settings.js";
import { monitorSettings, tableOrOff } from "./monitor-settings.js";
import { ociSchema } from "./oci-settings.js";
import { folderSettings, logSettings, queueSettings, queueSourceSettings } from "./worker-settings.js";

const truncates = word("apply", "ignore");

const SCN_EXPECTED = "expected an SCN such as 48211907; quote one of more than 15 digits";
const scn = z
  .union([z.int(SCN_EXPECTED).nonnegative(SCN_EXPECTED), z.string().regex(/^\d+$/, SCN_EXPECTED)], SCN_EXPECTED)
  .transform(String);

/** The path of an append table's plain files. Each table needs its own folder, above those that change with time. */
const landingPath = z
  .string()
  .regex(
    /^(?![./_])(?:[\w=-]|\/(?![/_]|$)|\{(?:catalog|schema|table|date|year|month|day|hour)\})+$/,
    'expected a path such as "{schema}/{table}/{date}"',
  )
  .refine(
    (path) => /^(?:(?!\{(?:date|year|month|day|hour)\}).)*\{table\}(?:[\w-]*)(?:\/|$)/.test(path),
    "expected a folder for {table} before any date or hour",
  )
  .refine((path) => path.includes("{schema}"), "expected {schema} in it, so that tables of one name stay apart");

const mapRule = z
  .strictObject({
    source: tablePattern.default("*.*"),
    skip: z.boolean().default(false),
    target: z
      .string()
      .regex(/^[^.]+(\.[^.]+){1,2}$/, "expected catalog.schema.table, where * stands for the source's name")
      .default("*.*"),
    combine: z.boolean().default(false),
    connectors: z.array(z.union([text, z.array(text)]), "expected a list of connectors' names").optional(),
    continue: z.boolean().default(false),
    keys: keysField.optional(),
    types: z.record(z.string(), parsed(`one of ${TYPE_SPELLINGS}`, parseDeclaredType)).default({}),
    ...shapingFields,
    mode: word(...SETTABLE_MODES).default("mirror"),
    engine: word(...ENGINE_NAMES).optional(),
    landing: landingPath.optional(),
    truncates: truncates.optional(),
    afterScn: scn.optional(),
    verify: word("repair", "report", "off").default("repair"),
    ...layoutFields,
  })
  .superRefine(checkLayout)
  .superRefine(checkKeys)
  .refine(({ combine, connectors }) => combine || !connectors, "`connectors` needs `combine: true`")
  .refine(({ mode, landing }) => landing === undefined || !MODES[mode].keyed, "`landing` needs `mode: append`");

/** The rule of an empty `map` entry, which takes every table with all defaults. */
export const DEFAULT_MAP_RULE = mapRule.parse({});

const fields = z.strictObject({
  catalog: z.string().regex(/^\w+$/, "expected letters, digits and _").toLowerCase().default("bronze"),
  lake: text.default("lake"),
  lakeCache: size.prefault("2GB"),
  engine: z
    .strictObject({
      url: text.optional(),
      default: word(...ENGINE_NAMES).optional(),
      ca: text.optional(),
      timeout: duration.prefault("2h"),
      s3Scheme: word("s3a", "s3").optional(),
      deletionVectors: z.boolean().optional(),
    })
    // A forgotten URL must not send to the local lake what was meant for Spark.
    .refine(
      ({ url, ca, deletionVectors, default: usual }) =>
        url !== undefined || (ca === undefined && (usual ? usual === "embedded" : deletionVectors !== undefined)),
      {
        path: ["url"],
        error: "expected Spark's JDBC URL. The embedded engine takes only `deletionVectors`",
      },
    )
    .optional(),
  stage: z
    .strictObject({
      url: text.default(".stagemerge"),
      format: word("parquet", "avro").default("parquet"),
      rollInterval: duration.prefault("3m"),
      inactivity: duration.optional(),
      maxBytes: size.prefault("32MB"),
      retention: duration.prefault("7d"),
    })
    .prefault({}),
  merge: z.strictObject({ concurrency: count.optional(), maxBytes: size.optional() }).prefault({}),
  oci: ociSchema.default({}),
  queue: queueSettings.optional(),
  source: z
    .strictObject({
      folder: folderSettings.optional(),
      queue: queueSourceSettings.optional(),
      dataStream: dataStreamSettings.optional(),
      kafka: kafkaSettings.optional(),
      database: databaseSettings.optional(),
    })
    .default({}),
  format: formatSettings,
  log: logSettings,
  monitor: monitorSettings,
  points: tableOrOff.optional(),
  order: word("position", "arrival").default("position"),
  timeZone: z
    .string()
    .refine(isTimeZone, "expected UTC, an offset such as +01:00 or a region such as Europe/Berlin")
    .default("UTC"),
  truncates: truncates.default("apply"),
  onBadRecord: word("abort", "discard").default("abort"),
  ddl: ddlSettings,
  replicat: text.optional(),
  afterScn: scn.optional(),
  map: listOf(mapRule).optional(),
  copies: listOf(copySettings).default([]),
});

export const settingsSchema = fields.refine(
  ({ engine, map = [] }) => engine?.url !== undefined || map.every((rule) => rule.engine !== "spark"),
  {
    path: ["map"],
    error: "`engine: spark` needs Spark's JDBC URL in `engine.url`",
  },
);

/** Settings as a user writes them. */
export type SettingsInput = z.input<typeof settingsSchema>;

/** Checked settings, with defaults. Relative paths start from `folder`. `notices` list what was skipped in reading. */
export type Settings = z.output<typeof settingsSchema> & {
  folder: string;
  notices: string[];
  stageCompartment?: StageCompartment;
  /** The user's own entries, where `map` has been built from a Replicat's MAPs. */
  writtenMap?: MapRule[];
};

/** The compartment whose namespace `stage.url` still lacks. `place` is where the bucket was named. */
export interface StageCompartment {
  id: string;
  place: string;
}

export type MapRule = z.output<typeof mapRule>;
