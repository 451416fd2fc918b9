import {
  ARRAY,
  BLOB,
  type DuckDBBlobValue,
  type DuckDBResult,
  DuckDBStructType,
  type DuckDBType,
  DuckDBTypeId,
  type DuckDBValue,
  DuckDBVector,
  LIST,
  MAP,
} from "@duckdb/node-api";
import duckdb, { type Vector } from "@duckdb/node-bindings";
import { utf8Text } from "../../model/values/text.js";

/**
 * A result's rows, a chunk at a time, with every VARCHAR left as bytes for `textOf`. The client's own decoder would
 * drop a U+FEFF from the start of a value.
 */
export async function* readValues(result: DuckDBResult): AsyncIterable<DuckDBValue[][]> {
  const types = result.columnTypes();
  for await (const { chunk, rowCount } of result) {
    const vectors = types.map((type, at) => valuesOf(duckdb.data_chunk_get_vector(chunk, at), rowCount, type));
    yield Array.from({ length: rowCount }, (_, row) => vectors.map((vector) => vector.getItem(row)));
  }
}

/** One column of a chunk, as `readValues` gives it. */
export function valuesOf(vector: Vector, rowCount: number, type: DuckDBType): DuckDBVector {
  return DuckDBVector.create(vector, rowCount, withTextAsBytes(type));
}

/** Decodes a VARCHAR that `readValues` left as bytes. This cannot fail, as DuckDB holds only valid UTF-8. */
export function textOf(value: DuckDBValue): string {
  return utf8Text((value as DuckDBBlobValue).bytes) as string;
}

/** Replaces VARCHAR by BLOB throughout a type. The two are laid out alike in memory. */
function withTextAsBytes(type: DuckDBType): DuckDBType {
  switch (type.typeId) {
    case DuckDBTypeId.VARCHAR:
      return BLOB;
    case DuckDBTypeId.LIST:
      return LIST(withTextAsBytes(type.valueType));
    case DuckDBTypeId.ARRAY:
      return ARRAY(withTextAsBytes(type.valueType), type.length);
    case DuckDBTypeId.MAP:
      return MAP(withTextAsBytes(type.keyType), withTextAsBytes(type.valueType));
    case DuckDBTypeId.STRUCT:
      return new DuckDBStructType(type.entryNames, type.entryTypes.map(withTextAsBytes));
    default:
      return type;
  }
}
