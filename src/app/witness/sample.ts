import { compareOrder } from "../../model/rank.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import type { SourceTable } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { SchemaDraft } from "../../pipeline/commit/schema-draft.js";
import type { TypedChange } from "../../pipeline/schema/change-converter.js";
import { Hold } from "../../pipeline/schema/hold.js";
import { copyOf } from "../../pipeline/schema/lazy-cells.js";
import { type Cells, type SchemaColumn, storedColumns, type TableSchema } from "../../pipeline/schema/schema.js";

const SAMPLED_CHANGES = 1000;

/** A change with both of its images in the table's types. */
export interface SampledChange extends TypedChange {
  before: Cells;
  /** Its place in the order is sure, and it would have been known as a repeat. */
  isOrdered: boolean;
}

export interface Sample {
  /** In order. */
  changes: SampledChange[];
  /** The columns whose values can be compared. */
  columns: SchemaColumn[];
}

/** Takes the lowest changes, since those have all that precedes them without the others being converted. */
export function takeSample(
  context: MergeContext,
  source: SourceTable,
  schema: TableSchema,
  all: StagedChange[],
): Sample {
  const staged = all.sort(compareOrder).slice(0, SAMPLED_CHANGES);
  const draft = draftOf(context, source, schema);
  const typed = draft.typeNew(staged);
  const befores = new Map(typeBeforeImages(draft, staged).map((image) => [idOf(image), copyOf(image.cells)]));
  const unordered = new Set(staged.filter(({ unranked, opaque }) => unranked && !opaque).map(idOf));
  // A before image may have widened a column of the draft, whose cells are then spelled differently.
  const isComparable = ({ id, type, source }: SchemaColumn): boolean =>
    source !== undefined &&
    !schema.keys.includes(id) &&
    draft.after.columns.some((c) => c.id === id && c.type === type);
  return {
    changes: typed.map((change) => ({
      ...change,
      before: befores.get(idOf(change)) ?? [],
      isOrdered: !unordered.has(idOf(change)),
    })),
    columns: storedColumns(schema).filter(isComparable),
  };
}

/** Converts changes that are merged already, by a copy of the table's schema. */
export function draftOf(context: MergeContext, source: SourceTable, schema: TableSchema): SchemaDraft {
  return new SchemaDraft(context, source, schema, undefined, { restoresColumns: false });
}

/** Converts each before image as if it were an after image. One that does not fit the columns is left out. */
function typeBeforeImages(draft: SchemaDraft, changes: StagedChange[]): TypedChange[] {
  const swapped = changes
    .filter(({ before }) => before)
    .map((change): StagedChange => {
      const { before, after } = change;
      return { ...withRank(change, change), operation: "insert", before: after, after: before };
    });
  try {
    return draft.typeNew(swapped);
  } catch (error) {
    if (!(error instanceof Hold)) throw error;
    const unfit = new Set(error.blocking.map(idOf));
    const others = changes.filter((change) => !unfit.has(idOf(change)));
    return others.length < changes.length ? typeBeforeImages(draft, others) : [];
  }
}

function idOf({ batch, index }: Pick<StagedChange, "batch" | "index">): string {
  return `${batch}.${index}`;
}
