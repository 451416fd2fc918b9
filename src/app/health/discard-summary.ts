import type { Discard, DiscardGroup } from "../../pipeline/stage/discards.js";

/** A group of discards without its records, which whoever reaches the port may not be entitled to see. */
export interface DiscardSummary {
  id: string;
  at: string;
  count: number;
  causes: DiscardCause[];
}

/** The discards of a group that have one cause and one table. */
export interface DiscardCause {
  cause: string;
  count: number;
  /** The place of the first. */
  place: string;
  /** What the records call their table, in lower case. It is a guess from a bad record, so it is matched and never shown. */
  table: string | undefined;
}

/** What follows this is a hold's cause, which may quote a value. */
const RELEASE = /^released from ([\w.]+)/;

/** `written` is the file's time, for a group that has none. */
export function summarizeDiscards({ id, at, discards }: DiscardGroup, written: number): DiscardSummary {
  const causes = new Map<string, DiscardCause>();
  for (const discard of discards) {
    const [cause = discard.cause, table = tableIn(discard)] = RELEASE.exec(discard.cause) ?? [];
    const key = JSON.stringify([cause, table]);
    const same = causes.get(key) ?? { cause, count: 0, place: discard.place, table };
    same.count++;
    causes.set(key, same);
  }
  return { id, at: at ?? new Date(written).toISOString(), count: discards.length, causes: [...causes.values()] };
}

/** A bad record may be cut off, so it is searched as text: for the members of JSON, or for a delimited line's `SCHEMA.TABLE`. */
function tableIn({ record = "" }: Discard): string | undefined {
  const member = (name: string): string | undefined => {
    const text = new RegExp(`"${name}"\\s*:\\s*("(?:[^"\\\\]|\\\\.){1,400}")`).exec(record)?.[1];
    try {
      return text && JSON.parse(text);
    } catch {
      return undefined;
    }
  };
  const table = member("(?:qual_)?table");
  if (table === undefined) return /^[^{]{0,200}?\b([a-z_][\w$#]*(\.[\w$#]+)+)/i.exec(record)?.[1]?.toLowerCase();
  // Debezium names the schema apart, and MySQL's is its database.
  const schema = member("connector") && (member("schema") ?? member("db"));
  return (schema ? `${schema}.${table}` : table).toLowerCase();
}
