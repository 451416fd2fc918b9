import type { Change } from "../../../model/change.js";
import type { Listener } from "../../../model/events.js";
import { formatSourceTable, type TableName } from "../../../model/table-name.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { OpenBatch } from "../open-batch.js";
import { describeRisks, partitionRisk, type Risks, risksIn } from "../risks.js";
import { arrayRisks, newTraits, zeroDateRisks } from "./risky-values.js";

/** Notes the risks that a run's changes show in their tables' heads, and tells of each once. */
export class RiskWatch {
  /** The tables of PostgreSQL that have been compared with the loaded ones. */
  private readonly compared = new Set<string>();
  /** It may be the first half of a key change. */
  private lastDelete: Change | undefined;

  constructor(private readonly listen: Listener) {}

  /** `route` is undefined for a change that the map leaves out. */
  see(change: Change, route: Route | undefined, batch: OpenBatch): void {
    if (route) this.note(batch, route.target, risksIn(change));
    if (route) this.seeValues(change, route, batch);
    if (change.position?.log.kind !== "postgresql") return;
    const { size } = this.compared;
    if (this.compared.add(formatSourceTable(change.table)).size === size) return;
    for (const [name, head] of batch.heads()) this.note(batch, name, partitionRisk(head, change.table));
  }

  private seeValues(change: Change, { target, columns }: Route, batch: OpenBatch): void {
    const head = batch.headOf(target);
    if (!head) return;
    const traits = newTraits(change, head.traits);
    if (traits) batch.noteTraits(target, traits);
    const { operation, position } = change;
    const isKept = (column: string): boolean => columns.nameOf(column) !== undefined;
    if (position?.log.kind === "mysql") this.note(batch, target, zeroDateRisks(change, head, isKept));
    if (position?.log.kind !== "postgresql" || !head.traits) return;
    if (operation === "delete") this.lastDelete = change;
    const endsKeyChange = operation === "insert" && this.lastDelete?.position?.text === position.text;
    if (endsKeyChange) this.note(batch, target, arrayRisks(change, this.lastDelete?.before, head, isKept));
    // With REPLICA IDENTITY FULL an update has its old row, from which the connector takes such arrays.
    else if (operation === "update" && !change.before)
      this.note(batch, target, arrayRisks(change, undefined, head, isKept));
  }

  private note(batch: OpenBatch, target: TableName, risks: Risks | undefined): void {
    if (!risks) return;
    for (const message of describeRisks(target, batch.noteRisks(target, risks)))
      this.listen({ type: "notice", message });
  }
}
