import { mergeJob } from "../../../jobs/merge.js";
import type { SourceType } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import type { Value } from "../../model/values/value.js";
import type { DatabaseTable } from "../../sources/database/database-table.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import { ColumnSpelling } from "../verify/column-spelling.js";
import { ComparedColumns, readerFor } from "../verify/compared-columns.js";
import { knownSpellings } from "../verify/known-spellings.js";
import { isDeclared, sentType, sentValue, unknownSpelling } from "../verify/sent-value.js";
import { rowsForSourceKeys } from "../verify/source-look-up.js";
import { type Samples, sampleSpellings } from "../verify/spelling-samples.js";
import { TargetTable } from "../verify/target-table.js";
import type { TableLoad } from "./table-load.js";

type Load = TableLoad<DatabaseTable>;

/** Writes a database's rows as the stream would spell them. Columns that have only one spelling are not touched. */
export class LoadSpellings {
  /** The load's source, with its values spelled. */
  readonly source: DatabaseTable;
  /** The types that go with the spelled rows. */
  private readonly types: [string, SourceType][] = [];
  private readonly spelled = new Map<SourceColumn, ColumnSpelling>();

  private constructor(load: Load, target: TargetTable, samples: Samples) {
    const { source, keys, route } = load;
    const { format, timeZone } = load.run.context.settings;
    // The load's announcement gives columns their types, and may not have been merged yet.
    target.plannedFor(source.columns);
    for (const column of source.columns) {
      const [planned, sample] = [target.planned(column.name), samples.get(column.name)];
      const keepsOwnText = !column.type && !sample && planned.type === "string" && isDeclared(column, route);
      const isTypedKey = keys.includes(column.name) && planned.type !== "string";
      const known = keepsOwnText || isTypedKey ? undefined : knownSpellings(column, planned, source.dialect, format);
      const spelling = known && new ColumnSpelling(known, readerFor(planned, timeZone), sample);
      if (spelling) this.spelled.set(column, spelling);
      const type = sentType(column, spelling, planned);
      if (type) this.types.push([column.name, type]);
    }
    this.source = source.respelled((column) => {
      const spelling = this.spelled.get(column);
      return spelling && ((value) => sentValue(value, column, spelling, route) ?? refuse(load.place, column));
    });
  }

  /** Goes by the table's values and those that the stream has staged for it, and gives `load` the types that suit them. */
  static async learn(load: Load): Promise<LoadSpellings> {
    const { source, route, run } = load;
    const { context } = run;
    const hasStreamed = Boolean((await context.stage.newest()).heads[route.target]?.epochs.length);
    // If the table is held, its merges report that.
    if (hasStreamed) await mergeJob(context, route.target, run.signal);
    const target = await TargetTable.open(context, source.table, route);
    const spellings = new LoadSpellings(load, target, await sample(load, target));
    load.offerTypes(spellings.types);
    return spellings;
  }

  /** The columns without a Delta type of their own whose spelling no value of the table has shown. */
  get presumed(): string[] {
    return [...this.spelled].flatMap(([column, spelling]) => (!column.type && spelling.wantsSample ? column.name : []));
  }

  /** The source's value for one that the stream has sent. */
  read(column: SourceColumn, sent: Value): Value {
    return (typeof sent === "string" ? this.spelled.get(column)?.read(sent) : undefined) ?? sent;
  }
}

function refuse(place: string, column: SourceColumn): never {
  const { cause, fix } = unknownSpelling(column);
  throw new StagemergeError("config", `${place}: ${cause}`, { fix });
}

function sample({ source, keys, run: { context, signal } }: Load, target: TargetTable): Promise<Samples> {
  const { format, timeZone } = context.settings;
  const columns = new ComparedColumns(source, target, keys, timeZone, undefined, { format });
  const lookUp = (wanted: Cell[][]) => rowsForSourceKeys({ source, columns, options: { signal } }, wanted);
  const canLookUp = keys.length > 0 && !columns.irreversibleKey();
  return sampleSpellings({ context, source, target, columns }, canLookUp ? lookUp : undefined);
}
