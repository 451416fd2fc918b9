import { isUtf8 } from "node:buffer";
import { Readable } from "node:stream";
import { isKind } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { utf8Text } from "../../model/values/text.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { Decoder } from "../decode/decoder.js";
import { badRecord } from "../decode/fields.js";
import { MessageKeys } from "../decode/message-keys.js";
import { readRecords } from "../decode/read-records.js";
import type { Message } from "./committed-messages.js";

const SEND_JSON =
  "Send JSON: format=json in GoldenGate, or the JsonConverter in Kafka Connect. " +
  "Avro whose schema is in a registry or a schema topic is not read.";

/** Turns a message into its records: one, or a whole transaction's. A tombstone is a record without changes. */
export class MessageDecoder {
  private readonly keys = new MessageKeys();

  constructor(private readonly decoder: Decoder) {}

  async decode({ key, value }: Message, place: string): Promise<SourceRecord[]> {
    const records = value ? await this.recordsIn(value, place) : [];
    if (records.length === 0) return [{ place, text: "null", changes: [] }];
    if (records.length > 1) return records.map((record, index) => ({ ...record, place: `${place}#${index + 1}` }));
    const record = { ...(records[0] as SourceRecord), place };
    if (key) for (const change of record.changes) this.keys.nameKeys(change, utf8Text(key) ?? "");
    return [record];
  }

  private async recordsIn(value: Buffer, place: string): Promise<SourceRecord[]> {
    const whole = isUtf8(value) ? this.decoder.decode(new TextSlice(value), place) : undefined;
    if (whole && !whole.fault) return [whole];
    const records = await this.readLikeAFile(value, place);
    const isNotJson = (record: SourceRecord): boolean => !!record.fault && !String(record.text).startsWith("{");
    if (records && !(records.length > 0 && records.every(isNotJson))) return records;
    const error = badRecord("the message is not JSON in UTF-8", SEND_JSON);
    return [{ place, text: value.toString(), changes: [], fault: error }];
  }

  /** Returns undefined on an error that would stop a file, since here reading can go on at the next message. */
  private async readLikeAFile(value: Buffer, place: string): Promise<SourceRecord[] | undefined> {
    const groups: SourceRecord[][] = [];
    try {
      for await (const group of readRecords(Readable.from(value), place, this.decoder)) groups.push(group);
      return groups.flat();
    } catch (error) {
      if (isKind(error, "input")) return undefined;
      throw error;
    }
  }
}
