import type { Change } from "../core/change.js";
import type { Listener } from "../core/events.js";
import { formatSourceTable, type TableName } from "../core/table-name.js";
import type { OpenBatch } from "./open-batch.js";
import { describeRisks, partitionRisk, type Risks, risksIn } from "./risks.js";

/** Notes the risks that a run's changes show in their tables' heads, and tells of each once. */
export class RiskWatch {
  /** The tables of PostgreSQL that have been compared with the loaded ones. */
  private readonly compared = new Set<string>();

  constructor(private readonly listen: Listener) {}

  /** `target` is undefined for a change that the map leaves out. */
  see(change: Change, target: TableName | undefined, batch: OpenBatch): void {
    if (target) this.note(batch, target, risksIn(change));
    if (change.position?.log.kind !== "postgresql") return;
    const { size } = this.compared;
    if (this.compared.add(formatSourceTable(change.table)).size === size) return;
    for (const [name, head] of batch.heads()) this.note(batch, name, partitionRisk(head, change.table));
  }

  private note(batch: OpenBatch, target: TableName, risks: Risks | undefined): void {
    if (!risks) return;
    for (const message of describeRisks(target, batch.noteRisks(target, risks)))
      this.listen({ type: "notice", message });
  }
}
