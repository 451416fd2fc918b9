import type { SourceTable, TableName } from "../model/table-name.js";
import type { DdlAction, DdlRule } from "./ddl-settings.js";
import { matchesTable, matchesTarget } from "./map/table-pattern.js";

export interface DdlSubject {
  table: SourceTable;
  target: TableName | undefined;
  operation: string;
  objectType?: string;
}

export interface DdlDecision {
  action: DdlAction;
  /** The rule that decided, in words. */
  rule: string;
}

/** The first matching rule decides; with none, the DDL is applied. */
export function decideDdl(rules: DdlRule[], subject: DdlSubject): DdlDecision {
  const index = rules.findIndex(
    ({ operation, objectType, object, target }) =>
      isAmong(subject.operation, operation) &&
      isAmong(subject.objectType, objectType) &&
      (object === undefined || matchesTable(object, subject.table)) &&
      (target === undefined || (subject.target !== undefined && matchesTarget(target, subject.target))),
  );
  const rule = rules[index];
  return rule
    ? { action: rule.action, rule: rule.origin ?? `ddl rule ${index + 1} ${JSON.stringify(rule)}` }
    : { action: "apply", rule: "the default" };
}

function isAmong(word: string | undefined, words: string[] | undefined): boolean {
  return words === undefined || words.some((other) => other.toLowerCase() === word);
}
