// Geometries, which Debezium sends as an object with their well-known binary (WKB).
import { isValueObject, type ValueObject } from "../../../model/values/value.js";
import { javaNumber } from "./doubles.js";
import { parseJson } from "./json.js";
import { asRead, type Spellings, spelling } from "./spelling.js";

/** The WKB of a point has these bytes, for little-endian and for its kind, and then two doubles. */
const POINT_HEADER = Buffer.from([1, 1, 0, 0, 0]);
const OBJECT = /^\{.*"wkb":/;
const PAIR = /^\((.+),(.+)\)$/;

/** MySQL stores the number of the reference system, or 0, before the WKB. */
export function mysqlGeometry(stored: Buffer, isPointColumn: boolean): ValueObject {
  const [srid, wkb] = [stored.readUInt32LE() || null, stored.subarray(4)];
  return isPointColumn ? point(wkb, srid) : { wkb: wkb.toString("base64"), srid, extensions: null };
}

/** The driver reads a geometry as the object. */
export const MYSQL_GEOMETRIES: Spellings = { all: [asRead(OBJECT)], meaning };

export const POSTGRESQL_POINTS: Spellings = { all: [spelling(OBJECT, postgresqlPoint), asRead(PAIR)], meaning };

function postgresqlPoint(text: string): ValueObject {
  const [, x, y] = PAIR.exec(text) ?? [];
  const coordinates = Buffer.alloc(16);
  coordinates.writeDoubleLE(Number(y), coordinates.writeDoubleLE(Number(x)));
  return point(Buffer.concat([POINT_HEADER, coordinates]), null);
}

function point(wkb: Buffer, srid: number | null): ValueObject {
  const at = POINT_HEADER.length;
  const [x, y] = [javaNumber(wkb.readDoubleLE(at)), javaNumber(wkb.readDoubleLE(at + 8))];
  return { x, y, wkb: wkb.toString("base64"), srid };
}

/** The other members repeat the WKB, or depend on Debezium's version. */
function meaning(cell: string): string | undefined {
  const value = parseJson(cell);
  return isValueObject(value) && value.wkb ? JSON.stringify({ wkb: value.wkb, srid: value.srid ?? null }) : undefined;
}
