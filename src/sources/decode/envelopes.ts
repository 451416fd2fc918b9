import { LRUCache } from "lru-cache";
import { isKind } from "../../model/errors.js";
import { isValueObject, type Value, type ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import { type RowSchema, RowSchemas, SCHEMA_CACHE_SIZE } from "./connect-schema.js";
import type { MetaColumns } from "./meta-columns.js";
import { parseRecord } from "./parse-record.js";

interface Opened {
  payload: Value;
  schema?: RowSchema;
}

const SCHEMA_FIRST = '{"schema":';
const PAYLOAD_NEXT = ',"payload":';

/** Parses records, and takes them out of Kafka Connect's `{"schema":...,"payload":...}` if they are in it. */
export class Envelopes {
  private readonly schemas: RowSchemas;
  /** Schemas are cached by their text, which is most of a record and so need not be parsed again. */
  private readonly heads = new LRUCache<string, { schema?: RowSchema }>(SCHEMA_CACHE_SIZE);

  constructor(templates: MetaColumns[] = [], format: FormatSettings = {}) {
    this.schemas = new RowSchemas(templates, format);
  }

  open(text: string): Opened {
    return this.openByHead(text) ?? this.openWhole(text);
  }

  private openWhole(text: string): Opened {
    const record = parseRecord(text);
    if (!isEnvelope(record)) return { payload: record };
    return { payload: record.payload as Value, schema: this.schemas.of(record.schema) };
  }

  /** Undefined unless the text is an envelope as Kafka Connect prints it, and both halves are valid by themselves. */
  private openByHead(text: string): Opened | undefined {
    if (!text.startsWith(SCHEMA_FIRST) || !text.endsWith("}")) return undefined;
    const headEnd = text.indexOf(PAYLOAD_NEXT);
    if (headEnd < 0) return undefined;
    try {
      const { schema } = this.readHead(text.slice(SCHEMA_FIRST.length, headEnd));
      return { payload: parseRecord(text.slice(headEnd + PAYLOAD_NEXT.length, -1)), schema };
    } catch (error) {
      if (isKind(error, "input")) return undefined;
      throw error;
    }
  }

  private readHead(text: string): { schema?: RowSchema } {
    let head = this.heads.get(text);
    if (!head) {
      head = { schema: this.schemas.of(parseRecord(text)) };
      // The key is a copy, since a slice would keep the whole of its record in memory.
      this.heads.set(structuredClone(text), head);
    }
    return head;
  }
}

function isEnvelope(record: Value): record is ValueObject {
  if (!isValueObject(record) || record.payload === undefined) return false;
  return Object.keys(record).every((name) => name === "schema" || name === "payload");
}
