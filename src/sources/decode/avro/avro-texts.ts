import avsc, { type Schema } from "avsc";
import { messageOf } from "../../../model/errors.js";
import { stringifyExact } from "../../../model/values/exact-json.js";
import { exactLong } from "../../../storage/files/avro.js";
import { asConnect } from "./as-connect.js";
import { readBlocks, undamaged, unreadable } from "./container.js";

const GROUP_SIZE = 500;

interface Reader {
  type: avsc.Type;
  textOf(datum: unknown): string;
}

/**
 * The records of an Avro container file, as JSON in Kafka Connect's envelope. So they share the JSON decoder, and one
 * that ends in the discards can be loaded again with its types.
 */
export async function* avroTexts(input: AsyncIterable<Uint8Array>, name: string): AsyncIterable<string[]> {
  let reader: Reader | undefined;
  for await (const { schema, count, data } of readBlocks(input, name)) {
    reader ??= readerOf(schema, name);
    const { type, textOf } = reader;
    let at = 0;
    for (let left = count; left > 0; left -= GROUP_SIZE) {
      yield Array.from({ length: Math.min(left, GROUP_SIZE) }, () => {
        const { value, offset } = undamaged(name, () => type.decode(data, at));
        if (offset <= at) throw unreadable(name, "is damaged: a block has fewer records than it says");
        const text = textOf(value);
        // avsc puts this character in place of what is not UTF-8, and cannot be told not to.
        if (text.includes("\ufffd") && !data.subarray(at, offset).includes("\ufffd"))
          throw unreadable(name, "has a string that is not UTF-8", "Have its writer send UTF-8, or bytes.");
        at = offset;
        return text;
      });
    }
    if (at !== data.length) throw unreadable(name, "is damaged: a block has more records than it says");
  }
}

function readerOf(json: string, name: string): Reader {
  try {
    const type = avsc.Type.forSchema(JSON.parse(json, withoutDefaults) as Schema, {
      registry: { long: exactLong },
      typeHook: plainLong,
    });
    const { schema, write } = asConnect(JSON.parse(json));
    const head = `{"schema":${stringifyExact(schema)},"payload":`;
    return { type, textOf: (datum) => `${head}${stringifyExact(write(datum as never))}}` };
  } catch (error) {
    const fix = "Have the Replicat write avro_op_ocf or avro_row_ocf, or the sink write Debezium's events unchanged.";
    throw unreadable(name, `has a schema that cannot be read: ${messageOf(error)}`, fix);
  }
}

/** Reading needs no defaults, and avsc refuses some defaults that Java's writers accept. */
function withoutDefaults(name: string, value: unknown): unknown {
  return name === "default" ? undefined : value;
}

/** A long with a logical type is not looked up in the registry. */
function plainLong(schema: Schema): avsc.Type | undefined {
  return (schema as { type?: unknown }).type === "long" ? exactLong : undefined;
}
