import { type Image, parsedImage } from "../../model/change.js";
import { sha256 } from "../../model/digest.js";
import { MODES } from "../../model/modes.js";
import type { StagedChange } from "../../model/staged-change.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { SourceRow } from "../../sources/database/source-rows.js";
import type { TableLoad } from "./table-load.js";

/** A longer identity is replaced by its digest. */
const LONGEST_IDENTITY = 64;

/** The rows that the stream has given a table whole, by their key, or else by their content. */
export class StreamedRows {
  private readonly counts = new Map<string, number>();
  /** The staged name of each of the source's columns. */
  private readonly names: string[];
  private readonly identifying: number[];
  private readonly keepsVersions: boolean;

  constructor({ source, route }: TableLoad) {
    const { columns, primaryKey } = source;
    this.names = columns.map(({ name }) => route.columns.nameOf(name) ?? name);
    const key = primaryKey.map((part) => columns.findIndex(({ name }) => name === part));
    this.identifying = key.length > 0 && !key.includes(-1) ? key : [...columns.keys()];
    this.keepsVersions = MODES[route.rule.mode].keepsVersions;
  }

  get isEmpty(): boolean {
    return this.counts.size === 0;
  }

  /** Takes the table's changes in their order. */
  follow(change: StagedChange): void {
    const { operation } = change;
    if (operation === "truncate") this.counts.clear();
    const [before, after] = [parsedImage(change.before), parsedImage(change.after)];
    const wasThere = operation !== "insert" && this.remove(this.identityIn({ ...after, ...before }));
    // An update makes a version, but a log that had only the update would have no insert for its row.
    const isVersion = this.keepsVersions && this.names.every((name) => Object.hasOwn(after, name));
    if (operation !== "insert" && !(operation === "update" && (wasThere || isVersion))) return;
    const identity = this.identityIn({ ...before, ...after });
    this.counts.set(identity, (this.counts.get(identity) ?? 0) + 1);
  }

  /** Whether the stream has brought this row. Each copy that it has brought answers for one. */
  take({ values }: SourceRow): boolean {
    return this.remove(identityOf(this.identifying.map((at) => values[at] ?? null)));
  }

  private identityIn(image: Image): string {
    return identityOf(this.identifying.map((at) => image[this.names[at] as string] ?? null));
  }

  private remove(identity: string): boolean {
    const count = this.counts.get(identity) ?? 0;
    if (count > 1) this.counts.set(identity, count - 1);
    else this.counts.delete(identity);
    return count > 0;
  }
}

function identityOf(values: Value[]): string {
  const text = stringifyExact(values);
  return text.length > LONGEST_IDENTITY ? sha256(text) : text;
}
