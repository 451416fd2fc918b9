import { StagemergeError } from "../../model/errors.js";
import type { DdlRule } from "../ddl-settings.js";
import { type DdlClause, ddlRulesOf, readDdlClauses } from "./ddl-statement.js";
import { adviceOn, HARMLESS, WITH_CREDENTIALS } from "./keywords.js";
import { type Mapping, readMap, type Switches, unsupported } from "./map-statement.js";
import { type Statement, statementsOf } from "./statements.js";

const SWITCHES: Record<string, Partial<Switches>> = {
  GETTRUNCATES: { truncates: "apply" },
  IGNORETRUNCATES: { truncates: "ignore" },
  INSERTALLRECORDS: { mode: "append" },
  NOINSERTALLRECORDS: { mode: "mirror" },
};

/** What a Replicat's parameter file says. */
export class ParameterFile {
  readonly mappings: Mapping[] = [];
  readonly exclusions: string[] = [];
  /** The keywords of the skipped parameters. Their arguments may be secret, and are not kept. */
  readonly skipped = new Set<string>();
  group: string | undefined;
  /** The properties file that TARGETDB names. */
  properties: string | undefined;
  private switches: Switches = { mode: "mirror", truncates: "ignore" };
  private ddl: DdlClause[] | undefined;
  private reportsDdl = false;

  constructor(
    text: string,
    private readonly file: string,
  ) {
    let previous = "";
    for (const statement of statementsOf(text, file)) {
      this.read(statement, previous);
      previous = statement.keyword;
    }
    if (this.mappings.length === 0)
      throw new StagemergeError("config", `${file} has no MAP`, { fix: "Add one, such as MAP *.*, TARGET *.*;" });
  }

  get ddlRules(): DdlRule[] {
    return ddlRulesOf(this.ddl ?? [], this.ddl && !this.reportsDdl ? "ignore" : "report", this.file);
  }

  private read(statement: Statement, previous: string): void {
    const { keyword } = statement;
    if (keyword === "MAP") this.mappings.push(readMap(statement, this.switches, (what) => this.skipped.add(what)));
    else if (keyword === "MAPEXCLUDE") this.exclusions.push(statement.tableName());
    else if (keyword === "REPLICAT") this.group = statement.name("the group's name", 1);
    else if (keyword === "EXTRACT") throw statement.refuse("this is an Extract's file", "Give the Replicat's.");
    else if (keyword === "DDL" && this.ddl) throw statement.refuse("a file can have only one DDL", "Join them with &.");
    else if (keyword === "DDL") this.ddl = readDdlClauses(statement);
    else if (keyword === "DDLOPTIONS") this.readDdlOptions(statement);
    else if (SWITCHES[keyword]) this.switches = { ...this.switches, ...SWITCHES[keyword] };
    else if (HARMLESS.has(keyword)) this.skip(statement);
    else {
      // After a line with credentials, an unknown word may be the rest of a password.
      const shown = WITH_CREDENTIALS.has(previous) ? "the parameter" : keyword.slice(0, 80);
      const fix = "Correct it, or remove it if it does not affect data. & at a line's end continues that line.";
      throw unsupported(statement, keyword) ?? statement.refuse(`${shown} is not known`, fix);
    }
    statement.end();
  }

  private readDdlOptions(statement: Statement): void {
    do {
      const option = statement.take("REPORT", "NOREPORT", "UPDATEMETADATA", "NOTAG");
      if (!option) throw statement.unexpected(statement.next(), "REPORT or NOREPORT");
      if (option.endsWith("REPORT")) this.reportsDdl = option === "REPORT";
      else this.skipped.add(`DDLOPTIONS ${option}`);
      statement.take(",");
    } while (!statement.done);
  }

  private skip(statement: Statement): void {
    const { keyword } = statement;
    if (keyword !== "TARGETDB") this.skipped.add(keyword);
    while (!statement.done) {
      if (keyword === "TARGETDB" && statement.take("PROPERTY") && statement.take("="))
        this.properties = statement.next().replace(/["']/g, "");
      else if (affectsData(statement.next().toUpperCase(), keyword))
        throw statement.refuse(`${keyword} runs on into another parameter`, "Begin each on a line of its own.");
    }
  }
}

function affectsData(word: string, within: string): boolean {
  // DDLERROR has an INCLUDE of its own.
  if (within === "DDLERROR" && word === "INCLUDE") return false;
  return ["MAP", "MAPEXCLUDE", "DDL"].includes(word) || word in SWITCHES || adviceOn(word) !== undefined;
}
