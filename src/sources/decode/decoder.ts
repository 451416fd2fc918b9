import { type Change, columnNames } from "../../model/change.js";
import { isKind, type StagemergeError } from "../../model/errors.js";
import type { RecordText, SourceRecord, TransactionMarker } from "../../model/source.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextSlice } from "../../model/values/text-slice.js";
import { isValueObject, type ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import { fromAvroJson, isAvroJson } from "./avro-json.js";
import type { RowSchema } from "./connect-schema.js";
import { decodeDataChange, decodeMarker, decodeSchemaChange } from "./debezium.js";
import { DelimitedDecoder } from "./delimited/delimited-decoder.js";
import type { LineDecoder } from "./delimited/line-splitter.js";
import { type DumpLine, splitDumpLine } from "./dump-lines.js";
import { Envelopes, type Opened, wholePayload } from "./envelopes.js";
import { badRecord } from "./fields.js";
import { GoldenGateModels } from "./goldengate-models.js";
import { limitColumns, MAX_COLUMNS } from "./limits.js";
import { MessageKeys } from "./message-keys.js";
import { MetaColumns } from "./meta-columns.js";
import { splitRecords } from "./record-bounds.js";
import { decodeReleased } from "./released.js";
import { openSavedMessage } from "./saved-messages.js";
import { isUnwrapped, wrapAgain } from "./unwrapped.js";

/** A record shorter than this cannot have too many columns, since each takes at least `"a":0,`. */
const SHORTEST_TOO_WIDE = MAX_COLUMNS * 6;

export interface Decoder extends Pick<Envelopes, "endOf"> {
  /** Decodes one JSON record of any known format, or a line with its key. A bad record gets a `fault`, not a throw. */
  decode(text: RecordText, place: string): SourceRecord;
  /** Decodes delimited text, if the settings describe it. */
  readonly lines?: LineDecoder;
}

/** `timeZone` is the zone of GoldenGate's commit times, which state none. */
export function createDecoder({ timeZone, format = {} }: { timeZone: string; format?: FormatSettings }): Decoder {
  return new JsonDecoder(timeZone, format);
}

/** Finds the same records as a decoder with these `lines`, but none of their changes. */
export function splitOnly(lines: LineDecoder | undefined): Decoder {
  const envelopes = new Envelopes();
  const decode = (text: RecordText, place: string): SourceRecord => ({ text, place, changes: [] });
  return {
    endOf: (bytes, start) => envelopes.endOf(bytes, start),
    decode,
    lines: lines && { settings: lines.settings, beginsRecord: lines.beginsRecord, decode },
  };
}

class JsonDecoder implements Decoder {
  readonly lines: LineDecoder | undefined;
  private readonly templates: MetaColumns[];
  private readonly envelopes: Envelopes;
  private readonly goldenGate: GoldenGateModels;
  private readonly keys = new MessageKeys();
  /** Whether the last record came after a key. This only decides which form is tried first. */
  private isDump = false;
  /** Set if the record that is being decoded is one. */
  private marker: TransactionMarker | undefined;

  constructor(
    timeZone: string,
    private readonly format: FormatSettings,
  ) {
    this.templates = MetaColumns.all(format);
    this.envelopes = new Envelopes(this.templates, format);
    this.goldenGate = new GoldenGateModels(timeZone, format);
    this.lines = format.delimited && new DelimitedDecoder(format.delimited, format, this.goldenGate);
  }

  endOf(bytes: Buffer, start: number): ReturnType<Envelopes["endOf"]> {
    return this.envelopes.endOf(bytes, start);
  }

  decode(text: RecordText, place: string): SourceRecord {
    try {
      this.marker = undefined;
      const changes = this.decodeLine(text);
      return { place, text, changes, fault: undefined, marker: this.marker };
    } catch (error) {
      if (!isKind(error, "input")) throw error;
      return { place, text, changes: [], fault: error };
    }
  }

  /** A line with a key is never valid JSON, so ordinary records need not be searched for one. */
  private decodeLine(text: RecordText): Change[] {
    let line = this.isDump ? splitDumpLine(String(text)) : undefined;
    this.isDump = false;
    try {
      if (!line) return this.decodeJson(text);
    } catch (error) {
      line = isKind(error, "input") ? splitDumpLine(String(text)) : undefined;
      if (!line) throw error;
    }
    this.isDump = true;
    return this.decodeDumpLine(line);
  }

  private decodeDumpLine({ key, value }: DumpLine): Change[] {
    if (this.templates.some(({ operationField }) => key.includes(`"${operationField}"`)))
      throw badRecord(
        "the line has two records where a key and its value were expected",
        "Put each on a line of its own.",
      );
    return this.withKey(key, this.decodeMessage(value));
  }

  /** A message may hold a whole transaction's records. */
  private decodeMessage(value: string): Change[] {
    return splitRecords(value).flatMap(([start, end]) => this.decodeJson(value.slice(start, end)));
  }

  private withKey(key: string, changes: Change[]): Change[] {
    if (changes.length === 1) this.keys.nameKeys(changes[0] as Change, key);
    return changes;
  }

  private decodeJson(text: RecordText): Change[] {
    const changes = this.decodeOpened(this.envelopes.open(typeof text === "string" ? TextSlice.ofJson(text) : text));
    if (text.length > SHORTEST_TOO_WIDE) for (const change of changes) limitColumns(widthOf(change));
    if (this.format.decimalHandlingMode) for (const change of changes) change.hasPlainDecimals = true;
    return changes;
  }

  private decodeOpened(opened: Opened): Change[] {
    const { payload, schema } = opened;
    if (payload === null) return [];
    if (!isValueObject(payload)) throw unknownFormat();
    const meta = this.templateOf(payload);
    if (meta) return [this.goldenGate.decode(payload, meta, schema, opened)];
    const isWholeEvent =
      payload.op !== undefined && payload.released === undefined && !isUnwrapped(payload) && !isAvroJson(payload);
    return isWholeEvent ? decodeDataChange(payload, schema, opened) : this.decodeOther(wholePayload(opened), schema);
  }

  /** Undefined unless the record is GoldenGate's. A template may call the operation "op", as Debezium does. */
  private templateOf(record: ValueObject): MetaColumns | undefined {
    const meta = this.templates.find(({ operationField }) => record[operationField] !== undefined);
    // An unwrapped row may have a column of that name.
    if (meta && record.__op !== undefined) return undefined;
    return meta?.operationField === "op" && isValueObject(record.source) ? undefined : meta;
  }

  private decodeOther(sent: ValueObject, schema: RowSchema | undefined): Change[] {
    const record = !schema && isAvroJson(sent) ? fromAvroJson(sent) : sent;
    if (isUnwrapped(record)) return decodeDataChange(wrapAgain(record, this.format), schema);
    if (record.released !== undefined && hasImage(record)) return [decodeReleased(record)];
    if (record.op !== undefined) return decodeDataChange(record, schema);
    if (isSchemaChange(record)) return decodeSchemaChange(record);
    // This is GoldenGate's record without its metadata. The decoder's error explains how to get that.
    if (hasImage(record) && record.source === undefined)
      return [this.goldenGate.decode(record, MetaColumns.usual, schema)];
    if (!hasImage(record) && carriesNoChange(record)) {
      if (record.status !== undefined) this.marker = decodeMarker(record);
      return [];
    }
    const message = openSavedMessage(record);
    if (!message) throw unknownFormat();
    const { key, value } = message;
    if (schema && isValueObject(value)) return this.withKey(key, this.decodeOther(value, schema));
    return this.withKey(key, this.decodeMessage(typeof value === "string" ? value : stringifyExact(value)));
  }
}

function unknownFormat(): StagemergeError {
  return badRecord(
    'the record is neither a GoldenGate operation (with "op_type") nor a Debezium event (with "op")',
    "Send Debezium's whole events, or unwrapped ones with add.fields. A key must be on the line of its value. " +
      "If GoldenGate's metadata has other names, set `format.metaColumnsTemplate`.",
  );
}

function hasImage(record: ValueObject): boolean {
  return record.before !== undefined || record.after !== undefined;
}

function isSchemaChange(record: ValueObject): boolean {
  return record.source !== undefined && (record.ddl !== undefined || record.tableChanges !== undefined);
}

const HEARTBEAT_FIELDS = ["ts_ms", "ts_us", "ts_ns"];
const TRANSACTION_FIELDS = ["status", "id", "event_count", "data_collections", ...HEARTBEAT_FIELDS];

/** Detects heartbeats, transaction markers and schemas, strictly: an unwrapped row may have a `status` column. */
function carriesNoChange(record: ValueObject): boolean {
  const hasOnly = (fields: string[]): boolean => Object.keys(record).every((name) => fields.includes(name));
  if (record.status === "BEGIN" || record.status === "END") return "id" in record && hasOnly(TRANSACTION_FIELDS);
  if (typeof record.$schema === "string") return isValueObject(record.properties);
  return "ts_ms" in record && hasOnly(HEARTBEAT_FIELDS);
}

function widthOf({ before, after }: Change): number {
  return Math.max(columnNames(before).length, columnNames(after).length);
}
