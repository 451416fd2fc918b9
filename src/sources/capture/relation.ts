/** pgoutput's description of a table or a partition. It precedes the first change, and the first after each DDL. */
export interface Relation {
  oid: string;
  schema: string;
  name: string;
  columns: RelationColumn[];
  /** It has REPLICA IDENTITY FULL, and so does not show its key. */
  logsAllColumns: boolean;
}

export interface RelationColumn {
  name: string;
  typeOid: number;
  typeModifier: number;
  /** An update or a delete has its old value. */
  isIdentity: boolean;
}

/** Reads the message whose body begins at `start`. */
export function readRelation(bytes: Buffer, start: number): Relation {
  let at = start + 4;
  const text = (): string => {
    const from = at;
    at = bytes.indexOf(0, from) + 1;
    return bytes.toString("utf8", from, at - 1);
  };
  const [schema, name] = [text(), text()];
  const logsAllColumns = bytes.toString("latin1", at, at + 1) === "f";
  const length = bytes.readUInt16BE(at + 1);
  at += 3;
  const columns = Array.from({ length }, () => {
    const isIdentity = bytes[at++] === 1;
    const name = text();
    at += 8;
    return { name, isIdentity, typeOid: bytes.readUInt32BE(at - 8), typeModifier: bytes.readInt32BE(at - 4) };
  });
  return { oid: String(bytes.readUInt32BE(start)), schema, name, columns, logsAllColumns };
}
