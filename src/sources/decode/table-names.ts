import type { SourceTable } from "../../model/table-name.js";

const PART = /(?:"((?:[^"]|"")+)"|([^."][^.]*))(?:\.(?!$)|$)/gy;

/** Reads `SCHEMA.TABLE` or `CONTAINER.SCHEMA.TABLE`. A part in double quotes may hold dots. */
export function parseSourceTable(text: string): SourceTable | undefined {
  const matches = [...text.matchAll(PART)];
  if (matches.map(([whole]) => whole).join("") !== text || matches.length > 3) return undefined;
  const [name, schema, container] = matches.map(([, quoted, bare]) => bare ?? quoted?.replaceAll('""', '"')).reverse();
  if (name === undefined || schema === undefined) return undefined;
  return container === undefined ? { schema, name } : { container, schema, name };
}
