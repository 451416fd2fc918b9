import { LRUCache } from "lru-cache";
import { valueAt } from "../../model/values/exact-json.js";
import { JsonScanner, JsonSyntaxError, Kind, ROOT, type Token } from "../../model/values/json-scanner.js";
import { asBuffer } from "../../model/values/text.js";
import type { TextSlice } from "../../model/values/text-slice.js";
import type { Value, ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import { type RowSchema, RowSchemas, SCHEMA_CACHE_BYTES } from "./connect-schema.js";
import type { MetaColumns } from "./meta-columns.js";
import { MetadataReader } from "./metadata-reader.js";
import { scanRecord } from "./parse-record.js";
import { ScannedImage, type ScannedImages } from "./scanned-image.js";

/**
 * A record outside its envelope, valid until the next is opened. Images that have columns are not in the payload, so
 * that they need not be parsed.
 */
export interface Opened extends ScannedImages {
  payload: Value;
  schema: RowSchema | undefined;
}

/** The bytes of an envelope up to its payload, and the schema among them. */
interface Head {
  bytes: Buffer;
  schema: RowSchema | undefined;
}

const SCHEMA_FIRST = Buffer.from('{"schema":');
const PAYLOAD_NEXT = Buffer.from(',"payload":');
const CLOSING_BRACE = 0x7d;

/** Tables that differ only in their names, such as those of tenants, have heads of one length. */
const HEADS_OF_ONE_LENGTH = 8;

/** Scans records, and takes them out of Kafka Connect's `{"schema":...,"payload":...}` if they are in it. */
export class Envelopes {
  private readonly scanner = new JsonScanner();
  private readonly metadata = new MetadataReader();
  private readonly schemas: RowSchemas;
  /** A schema is most of a record, so one that was read before is only compared. */
  private readonly heads = new LRUCache<string, Head>({
    maxSize: SCHEMA_CACHE_BYTES,
    sizeCalculation: ({ bytes }) => 2 * bytes.length,
  });
  private readonly recentHeads = new LRUCache<number, Head[]>({ max: 256 });
  private longestHead = 0;
  /** The record that `endOf` has scanned, and its head if that was known. Only the payload was scanned then. */
  private scanned: { bytes: Buffer; start: number; end: number; head: Head | undefined } | undefined;

  constructor(templates: MetaColumns[] = [], format: FormatSettings = {}) {
    this.schemas = new RowSchemas(templates, format);
  }

  /** Where the JSON at `start` ends. If that very text is opened next, it is not scanned again. */
  endOf(bytes: Buffer, start: number): number | "unfinished" | "broken" {
    const { scanner } = this;
    this.scanned = undefined;
    try {
      let head = this.knownHead(bytes, start);
      let end = head ? scanner.scan(bytes, start + head.bytes.length) + 1 : 0;
      if (!head || bytes[end - 1] !== CLOSING_BRACE) {
        head = undefined;
        end = scanner.scan(bytes, start);
      }
      if (scanner.hasLoneSurrogate) return "broken";
      this.scanned = { bytes, start, end, head };
      return end;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      return error instanceof JsonSyntaxError && error.at >= bytes.length ? "unfinished" : "broken";
    }
  }

  open(text: TextSlice): Opened {
    const { bytes, start, end } = text;
    const isScanned = this.scanned?.bytes === bytes && this.scanned.start === start && this.scanned.end === end;
    if (!isScanned) {
      const whole = asBuffer(text.view());
      if (this.endOf(whole, 0) !== whole.length) {
        this.scanned = undefined;
        scanRecord(this.scanner, whole);
      }
    }
    const head = this.scanned?.head;
    return head ? this.payloadAt(ROOT, head.schema) : this.openScanned();
  }

  private openScanned(): Opened {
    const { scanner } = this;
    let schemaToken: Token | undefined;
    let payloadToken: Token | undefined;
    const end = scanner.kind(ROOT) === Kind.object ? scanner.next(ROOT) : ROOT;
    for (let member = ROOT + 1; member < end; member = scanner.next(member)) {
      const name = scanner.nameOf(member).text;
      if (name === "schema") schemaToken = member;
      else if (name === "payload") payloadToken = member;
      else return this.payloadAt(ROOT, undefined);
    }
    if (payloadToken === undefined) return this.payloadAt(ROOT, undefined);
    const schema = schemaToken === undefined ? undefined : this.schemas.of(valueAt(scanner, schemaToken));
    if (schemaToken === ROOT + 1) {
      const bytes = Buffer.from(scanner.bytes.subarray(scanner.start(ROOT), scanner.start(payloadToken)));
      this.heads.set(bytes.toString("latin1"), { bytes, schema });
      this.longestHead = Math.max(this.longestHead, bytes.length);
    }
    return this.payloadAt(payloadToken, schema);
  }

  private payloadAt(token: Token, schema: RowSchema | undefined): Opened {
    const { scanner } = this;
    let before: Token | undefined;
    let after: Token | undefined;
    const end = scanner.kind(token) === Kind.object ? scanner.next(token) : token;
    for (let member = token + 1; member < end; member = scanner.next(member)) {
      if (scanner.kind(member) !== Kind.object || scanner.next(member) === member + 1) continue;
      const name = scanner.nameOf(member).text;
      if (name === "before") before = member;
      else if (name === "after") after = member;
    }
    if (before === undefined && after === undefined) return { payload: valueAt(scanner, token), schema, before, after };
    return {
      payload: this.metadata.read(scanner, token, before, after),
      schema,
      before: before === undefined ? undefined : new ScannedImage(scanner, before),
      after: after === undefined ? undefined : new ScannedImage(scanner, after),
    };
  }

  private knownHead(bytes: Buffer, start: number): Head | undefined {
    if (this.longestHead === 0 || SCHEMA_FIRST.some((byte, index) => bytes[start + index] !== byte)) return undefined;
    const ahead = bytes.subarray(start, start + this.longestHead);
    const next = ahead.indexOf(PAYLOAD_NEXT);
    if (next < 0) return undefined;
    const length = next + PAYLOAD_NEXT.length;
    const recent = this.recentHeads.get(length) ?? [];
    const found = recent.find((head) => head.bytes.compare(ahead, 0, length) === 0);
    if (found) return found;
    const head = this.heads.get(ahead.toString("latin1", 0, length));
    if (head) this.recentHeads.set(length, [head, ...recent].slice(0, HEADS_OF_ONE_LENGTH));
    return head;
  }
}

/** The payload with its images parsed, for the forms of record that have more to be done to them. */
export function wholePayload({ payload, before, after }: Opened): ValueObject {
  return {
    ...(payload as ValueObject),
    ...(before && { before: before.parse() }),
    ...(after && { after: after.parse() }),
  };
}
