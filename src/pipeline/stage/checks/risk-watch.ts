import type { Change } from "../../../model/change.js";
import type { Listener } from "../../../model/events.js";
import { formatSourceTable, type SourceTable, type TableName } from "../../../model/table-name.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { BatchWriter } from "../batch-writer.js";
import { saysNoKey } from "../keyless-mirror.js";
import { describeRisks, interruptionRisk, partitionRisk, type Risks, risksIn } from "./risks.js";
import { arrayRisks, newTraits, zeroDateRisks } from "./risky-values.js";

/** Records the risks that a run's changes show in their tables' heads, and reports each once. */
export class RiskWatch {
  /** The PostgreSQL tables that have been checked for being a partition of a loaded table. */
  private readonly compared = new Set<string>();
  /** Spares looking a table up in `compared`, by its name, for every change. */
  private readonly seen = new WeakSet<SourceTable>();
  /** The last delete may be the first half of a key change. */
  private lastDelete: Change | undefined;

  constructor(
    private readonly writer: BatchWriter,
    private readonly listen: Listener,
  ) {}

  /** `route` is undefined for a change that the map leaves out. */
  see(change: Change, route: Route | undefined): void {
    if (route) this.record(route.target, risksIn(change));
    if (route) this.seeValues(change, route);
    if (route && change.doubt) this.recordDoubt(route.target, change.doubt);
    if (change.position?.log.kind !== "postgresql" || this.seen.has(change.table)) return;
    this.seen.add(change.table);
    const { size } = this.compared;
    if (this.compared.add(formatSourceTable(change.table)).size === size) return;
    for (const [name, head] of this.writer.batch.tables.heads())
      if (!head.shards) this.record(name, partitionRisk(head, change.table));
  }

  /** To be called just before a batch is written, since a rebase may show other interruptions. */
  seeBatch(): void {
    const { ranker, tables } = this.writer.batch;
    for (const [change, kind] of ranker.interruptions) {
      const { target } = change.route;
      this.record(target, interruptionRisk(change, kind, tables.headOf(target)?.hasNoKey));
    }
  }

  private seeValues(change: Change, { target, columns }: Route): void {
    const { tables } = this.writer.batch;
    const head = tables.headOf(target);
    if (!head) return;
    const hasNoKey = saysNoKey(change) ?? head.hasNoKey;
    if (!hasNoKey !== !head.hasNoKey) tables.editHead(target, (open) => Object.assign(open, { hasNoKey }));
    const traits = newTraits(change, head.traits);
    if (traits) tables.editHead(target, (open) => Object.assign(open, { traits: { ...open.traits, ...traits } }));
    const { operation, position } = change;
    const isKept = (column: string): boolean => columns.nameOf(column) !== undefined;
    if (position?.log.kind === "mysql") this.record(target, zeroDateRisks(change, head, isKept));
    if (position?.log.kind !== "postgresql" || !head.traits) return;
    if (operation === "delete") this.lastDelete = change;
    const endsKeyChange = operation === "insert" && this.lastDelete?.position?.text === position.text;
    if (endsKeyChange) this.record(target, arrayRisks(change, this.lastDelete?.before, head, isKept));
    // With REPLICA IDENTITY FULL an update has its old row, from which the connector takes such arrays.
    else if (operation === "update" && !change.before) this.record(target, arrayRisks(change, undefined, head, isKept));
  }

  /** The merge of this batch puts the table in doubt. */
  private recordDoubt(target: TableName, cause: string): void {
    const { tables, base } = this.writer.batch;
    const known = tables.headOf(target)?.doubt;
    if (known?.batch === base.number + 1) return;
    const isRecorded = tables.editHead(target, (head, batch) => Object.assign(head, { doubt: { batch, cause } }));
    if (isRecorded && known?.cause !== cause) this.listen({ type: "notice", message: `${target}: ${cause}` });
  }

  /** A risk keeps its first description until it ends. */
  private record(target: TableName, risks: Risks | undefined): void {
    const { tables } = this.writer.batch;
    const known = risks && tables.headOf(target);
    if (!known) return;
    const startsOrEnds = Object.entries(risks).filter(([about, text]) => !text !== !known.risks?.[about]);
    if (startsOrEnds.length === 0) return;
    tables.editHead(target, (head) => {
      head.risks ??= {};
      for (const [about, text] of Object.entries(risks)) {
        if (text) head.risks[about] ??= text;
        else delete head.risks[about];
      }
    });
    const started = startsOrEnds.flatMap(([, text]) => text || []);
    for (const message of describeRisks(target, started)) this.listen({ type: "notice", message });
  }
}
