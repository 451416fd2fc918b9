import type { Cell } from "../../model/column.js";
import { isKind } from "../../model/errors.js";
import type { StoredFile } from "../../model/manifest.js";
import type { DisplacedRow } from "../fold/displaced-rows.js";
import { type Displacement, displacementAt } from "../fold/table-history.js";
import { cellsOfKey, keyOf } from "../schema/keys.js";
import { copyOf } from "../schema/lazy-cells.js";
import { storedColumns } from "../schema/schema.js";
import type { FoldJob } from "./fold-into-files.js";
import { inTermsOf } from "./old-rows.js";
import type { TableState } from "./plan.js";

const FILE_CHARACTERS = 4 << 20;

/** `cells` follow the columns that the done record lists. JSON has no `undefined`, so `false` stands for an absent one. */
type StoredRow = Pick<DisplacedRow, "isStub" | "lentValues" | "collision"> & { cells: (Cell | false)[] };

/** Reads the rows that were displaced after a plan, a file at a time, in terms of today's schema. */
export async function* readDisplaced(
  job: FoldJob,
  { displaced, peaks }: TableState,
  onDamage: (cause: string) => void,
): AsyncIterable<DisplacedRow[]> {
  if (!displaced?.rows) return;
  const today = job.draft.after;
  const convert = inTermsOf(today, displaced.rows.columns);
  for (const file of displaced.rows.files) {
    const bytes = await job.context.stage.readFile(file).catch((error: unknown) => {
      if (!isKind(error, "damaged")) throw error;
      onDamage(error.message);
    });
    if (!bytes) continue;
    yield (JSON.parse(bytes.toString()) as StoredRow[]).map((row) => {
      const cells = convert(row.cells.map((cell) => (cell === false ? undefined : cell)));
      return { ...row, xid: peaks?.xid as string, key: keyOf(today.keys.map((id) => cells[id] ?? null)), cells };
    });
  }
}

/**
 * Stores the rows that a plan leaves displaced, so that the next plan can go on with their transaction without folding
 * it again. Only the newest transaction can go on, so the rows of any other are given up.
 */
export class DisplacedFiles {
  private readonly columns;
  private readonly files: StoredFile[] = [];
  private readonly state: Displacement;
  private texts: string[] = [];
  private characters = 0;

  constructor(
    private readonly job: FoldJob,
    private readonly onGivenUp: (row: DisplacedRow) => Promise<void> | undefined,
  ) {
    const { last, draft, fromNothing, peaks } = job;
    this.columns = storedColumns(draft.after).map(({ id, type }) => ({ id, type }));
    const before = last && !fromNothing ? displacementAt(last.state.displaced, last.state.peaks) : {};
    const isUnrecorded = before.doubt === "unrecorded" && last?.state.peaks?.xid === peaks?.xid;
    this.state = { givenUpTo: before.givenUpTo, doubt: isUnrecorded ? "unrecorded" : undefined };
    if (before.doubt === "unrecorded" && !isUnrecorded) this.state.givenUpTo = last?.state.peaks?.rank;
  }

  async add(rows: Iterable<DisplacedRow>): Promise<void> {
    const { peaks, draft } = this.job;
    const { keys } = draft.after;
    for (const row of rows) {
      if (row.xid !== peaks?.xid) {
        this.state.givenUpTo = peaks?.rank;
        await this.onGivenUp(row);
        continue;
      }
      const { isStub, lentValues, collision } = row;
      if (lentValues) this.state.doubt ??= "lent values";
      const all = copyOf(row.cells);
      for (const [part, cell] of cellsOfKey(row.key, keys.length).entries()) all[keys[part] as number] = cell;
      const cells = this.columns.map(({ id }) => (all[id] === undefined ? false : all[id]));
      const text = JSON.stringify({ cells, isStub, lentValues, collision } satisfies StoredRow);
      this.texts.push(text);
      this.characters += text.length;
      if (this.characters >= FILE_CHARACTERS) await this.flush();
    }
  }

  /** Adds the rows that the plan before has left, for the keys that this plan's key changes did not touch. */
  async finish(): Promise<TableState["displaced"]> {
    const { last, replay, fromNothing, plan } = this.job;
    if (last && !fromNothing) {
      for await (const rows of readDisplaced(this.job, last.state, () => this.forget()))
        await this.add(rows.filter(({ key }) => !replay.linkedKeys.has(key)));
    }
    await this.flush();
    const { columns, files } = this;
    return { ...this.state, rows: files.length > 0 ? { plan: plan.number, columns, files } : undefined };
  }

  /** Without a file, the transaction's next key change is folded from the kept batches. */
  private forget(): void {
    const { last, peaks } = this.job;
    if (last?.state.peaks?.xid === peaks?.xid) this.state.doubt = "unrecorded";
    else this.state.givenUpTo = peaks?.rank;
  }

  private async flush(): Promise<void> {
    if (this.texts.length === 0) return;
    const { context, log, plan } = this.job;
    const path = log.displacedFile(plan.number, plan.id, this.files.length);
    this.files.push(await context.stage.writeFile(path, Buffer.from(`[${this.texts.join(",")}]`)));
    [this.texts, this.characters] = [[], 0];
  }
}
