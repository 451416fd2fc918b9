import avsc from "avsc";
import { isKind, type StagemergeError } from "../../../model/errors.js";
import type { SourceRecord } from "../../../model/source.js";
import type { DatumReader } from "../../decode/avro/datum-reader.js";
import { WRAPPER_NAME, type Wrapper, wrappersIn } from "../../decode/avro/generic-wrapper.js";
import type { Decoder } from "../../decode/decoder.js";
import { badRecord } from "../../decode/fields.js";
import type { Message } from "../committed-messages.js";
import { MissingSchema } from "./missing-schema.js";
import { framedOf, type Registry } from "./registry.js";
import { schemaIn } from "./schema-topic.js";
import type { WrapperSchemas } from "./wrapper-schemas.js";

const NO_EVENT =
  "Send GoldenGate's operations or Debezium's events. For GoldenGate's generic wrapper, set `source.kafka.schemaTopic`.";

const OLDER_THAN_SCHEMA =
  "some of its messages are older than their Avro schema, and do not show whether a decimal had another scale then";

/** Decodes the messages that are Avro: in Confluent's wire format, or in GoldenGate's generic wrapper. */
export class AvroMessages {
  constructor(
    private readonly decoder: Decoder,
    private readonly registry: Registry | undefined,
    readonly wrapperSchemas: WrapperSchemas | undefined,
    private readonly discardsUnknown: boolean,
  ) {}

  /** Undefined if the message is in neither form. An outage of the registry is thrown, and is no fault of a record. */
  async recordsIn(message: Message, value: Buffer, place: string): Promise<SourceRecord[] | undefined> {
    const { timestamp } = message;
    try {
      const framed = this.registry && framedOf(message, "value");
      if (!framed) return await this.unwrap(value, timestamp, place);
      const reader = await (this.registry as Registry).readerOf(framed);
      if (isRecord(reader) && reader.type.name !== WRAPPER_NAME) return [this.decode(reader, framed.data, place)];
      // Confluent's serializer registers what GoldenGate's Kafka handler gives it as plain bytes.
      const records = await this.unwrap(framed.data, timestamp, place);
      return records ?? [unreadable(value, place, badRecord("the message's schema is not that of a change", NO_EVENT))];
    } catch (error) {
      return [unreadable(value, place, this.faultOf(error, place))];
    }
  }

  /** The names of the fields of a message's key; undefined if the key is not Avro. */
  async keyNames(message: Message, place: string): Promise<string[] | undefined> {
    const framed = framedOf(message, "key");
    // No schema has this id, but a key that is a small binary number begins like it.
    if (!framed || !this.registry || framed.schema === "ids/0") return undefined;
    try {
      const reader = await this.registry.readerOf(framed);
      return isRecord(reader) ? (reader.type as avsc.types.RecordType).fields.map(({ name }) => name) : [];
    } catch (error) {
      this.faultOf(error, `the key of ${place}`);
      return [];
    }
  }

  private async unwrap(value: Buffer, time: number, place: string): Promise<SourceRecord[] | undefined> {
    if (!this.wrapperSchemas) return undefined;
    if (schemaIn(value) !== undefined) return [];
    const wrappers = wrappersIn(value);
    if (!wrappers) return undefined;
    const records: SourceRecord[] = [];
    for (const wrapper of wrappers) records.push(await this.decodeWrapped(wrapper, time, place));
    return records;
  }

  private async decodeWrapped(wrapper: Wrapper, time: number, place: string): Promise<SourceRecord> {
    try {
      const choice = await (this.wrapperSchemas as WrapperSchemas).choose(wrapper, time);
      const record = this.decode(choice.reader, wrapper.payload, place);
      if (choice.mayHaveOtherScale) for (const change of record.changes) change.doubt = OLDER_THAN_SCHEMA;
      return choice.isDoubtful ? { ...record, changes: [], fault: doubtfulSchema(wrapper) } : record;
    } catch (error) {
      return unreadable(wrapper.payload, place, this.faultOf(error, place));
    }
  }

  private decode(reader: DatumReader, data: Buffer, place: string): SourceRecord {
    const datum = reader.read(data);
    if (typeof datum !== "string" && datum.end === data.length) return this.decoder.decode(datum.text, place);
    const fault =
      datum === "not UTF-8"
        ? badRecord("the Avro record has a string that is not UTF-8", "Have its writer send UTF-8, or bytes.")
        : badRecord("the Avro record does not fit its schema", "Check that the producer uses the same schemas.");
    return unreadable(data, place, fault);
  }

  /** Throws the error unless it makes a bad record. */
  private faultOf(error: unknown, place: string): StagemergeError {
    if (isKind(error, "input")) return error;
    if (!(error instanceof MissingSchema)) throw error;
    if (this.discardsUnknown) return badRecord(error.message, error.fix);
    throw error.at(place);
  }
}

function isRecord({ type }: DatumReader): boolean {
  return type instanceof avsc.types.RecordType;
}

/** The text is not JSON, so its discard is stored without it wherever the map hides a column. */
function unreadable(bytes: Buffer, place: string, fault: StagemergeError): SourceRecord {
  return { place, text: String(bytes), changes: [], fault };
}

function doubtfulSchema({ table }: Wrapper): StagemergeError {
  return badRecord(
    `two schemas of ${table} have the record's fingerprint, but differ in a scale or a logical type, and either may be its own`,
    "Set `source.kafka.schemaTopic`, whose times tell them apart, or keep one of their files. If a file was overwritten, only the older messages are in doubt. A discard can be checked and loaded.",
  );
}
