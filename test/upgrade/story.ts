/** What happens to every source table of the fixtures, and the rows that follow from it. It uses none of the product. */

export type Mode = "mirror" | "soft-delete" | "history" | "append" | "landing";

export interface Row {
  ID: number;
  NOTE: string;
  QTY: number;
}

/** The change of one row. Transaction 0 holds the rows that were there first, which Debezium sends as a snapshot. */
export interface Step {
  name: string;
  transaction: number;
  statement: number;
  before?: Row;
  after?: Row;
}

type Edit = [name: string, id: number, values: Partial<Row> | null];

const insert = (ID: number, NOTE = "new"): Edit => [`insert ${ID} ${NOTE}`, ID, { ID, NOTE, QTY: ID * 10 }];
const update = (ID: number, NOTE: string): Edit => [`update ${ID} ${NOTE}`, ID, { NOTE }];
const move = (from: number, ID: number): Edit => [`move ${from}`, from, { ID }];
const remove = (ID: number): Edit => [`delete ${ID}`, ID, null];

/** Transactions, of statements, of rows. The archives hold their records, so a change here means making them again. */
const TRANSACTIONS: Edit[][][] = [
  [[insert(1), insert(2), insert(3)]],
  [[update(3, "first")], [insert(4), insert(5), insert(6)]],
  [[update(1, "early")]],
  [[update(1, "late"), update(2, "late")], [update(3, "late")]],
  [[update(1, "later")], [remove(3)]],
  [[move(4, 40)]],
  [[insert(7), insert(8), insert(9)], [update(8, "twice")]],
  [[update(40, "moved"), update(7, "moved")], [remove(6)], [insert(3, "again")], [move(5, 50)]],
  [[update(9, "last")]],
];

export const STEPS: Step[] = [];
const table = new Map<number, Row>();
for (const [transaction, statements] of TRANSACTIONS.entries()) {
  for (const [statement, edits] of statements.entries()) {
    for (const [name, id, values] of edits) {
      const before = table.get(id);
      const after = values ? ({ ...before, ...values } as Row) : undefined;
      table.delete(id);
      if (after) table.set(after.ID, after);
      STEPS.push({ name, transaction, statement, before, after });
    }
  }
}

/** The transaction that a fixture may keep back, to deliver it after the upgrade. */
export const LATE = STEPS.filter(({ transaction }) => transaction === 3);

export function stepNamed(name: string): Step {
  const step = STEPS.find((other) => other.name === name);
  if (!step) throw new Error(`There is no step "${name}"`);
  return step;
}

/** The steps from the one named `from` up to, but without, the one named `to`. */
export function between(from: string | undefined, to?: string): Step[] {
  const indexOf = (name?: string) => (name === undefined ? undefined : STEPS.indexOf(stepNamed(name)));
  return STEPS.slice(indexOf(from), indexOf(to));
}

export function without(steps: Step[], others: Step[]): Step[] {
  return steps.filter((step) => !others.includes(step));
}

/** In milliseconds. */
export function commitTime(transaction: number): number {
  return Date.UTC(2026, 2, 1, 9, 0, transaction);
}

export function isKeyChange({ before, after }: Step): boolean {
  return before !== undefined && after !== undefined && before.ID !== after.ID;
}

/**
 * The sorted rows of a table that has been sent these steps, in whatever order and however often.
 * With `splitsKeyChanges`, the source sends a key change as a delete and an insert.
 */
export function expectedRows(mode: Mode, sent: Step[], splitsKeyChanges = false): string[] {
  const steps = STEPS.filter((step) => sent.includes(step));
  if (mode === "append" || mode === "landing") return steps.flatMap((step) => appended(step, splitsKeyChanges)).sort();

  const versions: { row: Row; from: number; to?: number }[] = [];
  for (const { before, after, transaction } of steps) {
    const current = versions.find(({ row, to }) => row.ID === before?.ID && to === undefined);
    if (current) current.to = transaction;
    if (after) versions.push({ row: after, from: transaction });
  }
  const text = ({ ID, NOTE, QTY }: Row) => `${ID} ${NOTE} ${QTY}`;
  const time = (transaction?: number) => (transaction === undefined ? null : commitTime(transaction));
  if (mode === "history") return versions.map(({ row, from, to }) => `${text(row)} ${time(from)} ${time(to)}`).sort();
  const latest = [...new Map(versions.map((version) => [version.row.ID, version])).values()];
  if (mode === "soft-delete") return latest.map(({ row, to }) => `${text(row)} ${to !== undefined}`).sort();
  return latest.flatMap(({ row, to }) => (to === undefined ? [text(row)] : [])).sort();
}

function appended(step: Step, splitsKeyChanges: boolean): string[] {
  const { before, after } = step;
  const deleted = `D ${before?.ID}`;
  if (!after) return [deleted];
  if (splitsKeyChanges && isKeyChange(step)) return [deleted, `I ${after.ID} ${after.NOTE}`];
  return [`${before ? "U" : "I"} ${after.ID} ${after.NOTE}`];
}

/** A row of a target table, spelled as `expectedRows` spells it. */
export function spelled(mode: Mode, row: Record<string, string | null>): string {
  if (mode === "append" || mode === "landing")
    return row.optype === "D" ? `D ${row.ID}` : `${row.optype} ${row.ID} ${row.NOTE}`;
  const text = `${row.ID} ${row.NOTE} ${row.QTY}`;
  const time = (cell?: string | null) => (cell ? Date.parse(cell) : null);
  if (mode === "history") return `${text} ${time(row._cdc_valid_from)} ${time(row._cdc_valid_to)}`;
  return mode === "soft-delete" ? `${text} ${row._cdc_deleted}` : text;
}
