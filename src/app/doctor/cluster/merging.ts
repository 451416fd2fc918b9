// What every merge assumes of a cluster.
import { isKind, StagemergeError } from "../../../model/errors.js";
import type { TableName } from "../../../model/table-name.js";
import { encodeKeys, MARKERS } from "../../../storage/files/row-files.js";
import { listed } from "../../../storage/stores/bulk.js";
import { queryAtVersions } from "../../../targets/spark/at-versions.js";
import { BY_LABEL, runFenced } from "../../../targets/spark/fences.js";
import { historyOf } from "../../../targets/spark/history.js";
import { SparkCatalog } from "../../../targets/spark/register.js";
import { sql } from "../../../targets/spark/sql.js";
import { THROUGH_TABLE, THROUGH_VIEW } from "../../../targets/spark/staged-rows.js";
import { type Assumption, expectEqual, WrongOutcome } from "./assumption.js";
import { FIX_GRANTS, FIX_REPORT } from "./fixes.js";
import { ID, KEYS, NAME, put, remove, type Scratch, type ScratchTable } from "./scratch.js";

const FIRST_ROWS = [
  ["1", "one"],
  ["2", "two"],
  ["3", "three"],
];

type Merge = ScratchTable["merges"][number];

export const MERGING: Assumption<Scratch>[] = [
  {
    check: "catalog",
    needs: "session settings",
    steps: ["detail"],
    fix: FIX_GRANTS,
    async attempt({ engine, main, catalog }) {
      await main.create();
      expectEqual("The new table's columns", (await engine.describe(main.name))?.columns, [ID, NAME]);
      return `Created a Delta table in ${catalog}, and read its description`;
    },
  },
  {
    check: "staged file",
    needs: ["catalog", "stage"],
    fix: FIX_GRANTS,
    async attempt(scratch) {
      const { engine, main } = scratch;
      const files = await scratch.stageRows(FIRST_ROWS.map((row) => put(...row)));
      const rows = await main.inSession("read a staged file", (session) =>
        engine.staged.read(session, { table: main.name, files }, MARKERS, (source) => {
          // It is dropped at once, unless the cluster refuses that.
          const stageTable = /^`.*`(_stage_\w+)`$/.exec(source)?.[1];
          if (stageTable) scratch.stageTable = main.name.replace(/\w+$/, stageTable) as TableName;
          return session.rows(`SELECT c0, c1 FROM ${source} ORDER BY 1`);
        }),
      );
      expectEqual("The staged rows", rows, FIRST_ROWS);
      return `The cluster read a staged ${engine.format} file`;
    },
  },
  {
    check: "stage table",
    needs: "staged file",
    steps: ["staged rows"],
    fix: `Merge nothing here: staged files would be lost. ${FIX_REPORT}`,
    async attempt({ engine, store, paths, stageTable, tables }) {
      const other = engine.sessions.ways.otherWay("staged rows");
      if (!stageTable) return other ? "No stage table is used" : `None is needed: merges read ${THROUGH_VIEW}`;
      if (!(await store.get(paths[0] as string))) throw new WrongOutcome("Dropping the stage table deleted its file");
      if (other && other.way !== THROUGH_TABLE) {
        tables.push(stageTable);
        return "The cluster did not drop the stage table, so no more are made";
      }
      if (await new SparkCatalog(engine).entryOf(stageTable)) {
        tables.push(stageTable);
        const fix = `Each merge would leave one, until maintenance drops it a day later. ${FIX_GRANTS}`;
        return { status: "warning", message: "The stage table is still there after DROP TABLE", fix };
      }
      return `Made ${THROUGH_TABLE} over the file, and dropping it left the file`;
    },
  },
  {
    check: "merge",
    needs: "stage table",
    fix: FIX_GRANTS,
    async attempt({ main }) {
      await main.merge(FIRST_ROWS.map((row) => put(...row)));
      const { inserted, updated, deleted } = await main.merge([
        put("1", undefined),
        put("2", "second"),
        remove("3"),
        put("4", "four"),
      ]);
      await main.expectRows("after a MERGE");
      expectEqual("The counts of a MERGE", { inserted, updated, deleted }, { inserted: 1, updated: 2, deleted: 1 });
      return "One MERGE inserted, updated and deleted rows, and kept a value that was not sent";
    },
  },
  {
    check: "history",
    needs: "merge",
    steps: ["history"],
    fix: `A worker cannot tell its own commits there, so merge nothing on this cluster. ${FIX_REPORT}`,
    async attempt({ engine, main, report }) {
      const { request, commit } = main.merges[0] as Merge;
      const [newest] = await main.inSession("read the history", (session) => historyOf(session, main.name, 1));
      const delta = /Delta-Lake\/(\S+)/.exec(newest?.engineInfo ?? "")?.[1];
      report.addVersion("Delta", delta);
      expectEqual("The commit with the first label", await engine.committed(main.name, request.fence), commit);
      return `The history${delta ? ` of Delta ${delta}` : ""} has each commit with its label and its counts`;
    },
  },
  {
    check: "repeated fence",
    needs: "history",
    fix: `A retry would apply changes twice, so merge nothing on this cluster. ${FIX_REPORT}`,
    steps: ["fence"],
    async attempt({ engine, main }) {
      const [first, second] = main.merges as [Merge, Merge];
      expectEqual("The commit of a repeated MERGE", await engine.merge(first.request), first.commit);
      await main.expectRows("after a repeated MERGE");
      // The engine saw the label and sent nothing. This is the statement of a worker that looked too early.
      const late = { table: main.sql, newColumns: "1", condition: "true", action: "UPDATE SET name = name" };
      await main.inSession("repeat a fence", (session) =>
        runFenced(session, second.request.fence, sql("assign-columns", late)),
      );
      const { ways } = engine.sessions;
      if ((await engine.describe(main.name))?.version !== second.commit.version && !ways.otherWay("fence"))
        ways.note("fence", BY_LABEL, new StagemergeError("engine", "Delta committed a fence that it had already"));
      if (!ways.otherWay("fence")) return "Delta skipped a MERGE whose fence it had committed";
      const fix = `Run one worker only. If a statement that was given up still commits later, maintenance holds its table. ${FIX_REPORT}`;
      return { status: "warning", message: "A repeated MERGE changed nothing", fix };
    },
  },
  {
    check: "empty merge",
    needs: "history",
    fix: `A delete of a row that is not there would stop its table. ${FIX_REPORT}`,
    async attempt({ main }) {
      const commit = await main.merge([remove("99")]).catch((cause: unknown) => {
        throw isKind(cause, "conflict") ? new WrongOutcome("A MERGE that changed no row left no commit") : cause;
      });
      expectEqual("The rows that it changed", commit.inserted + commit.updated + commit.deleted, 0);
      return "A MERGE that changed no row was committed too";
    },
  },
  {
    check: "time travel",
    needs: "merge",
    steps: ["time travel"],
    fix: `Key changes, late records and \`verify\` need it. ${FIX_GRANTS}`,
    async attempt(scratch) {
      const { engine, main } = scratch;
      const { version } = (main.merges[0] as Merge).commit;
      expectEqual("The deleted row, at its version,", await lookUpThird(scratch, version), [["three"]]);
      const rows = await scratch.query(
        `SELECT * FROM ${main.sql} ${engine.capabilities.atVersion(version)} ORDER BY 1`,
      );
      expectEqual(`The rows of version ${version}`, rows, FIRST_ROWS);
      return "Read the rows of an earlier version";
    },
  },
  {
    check: "consistent query",
    needs: "time travel",
    fix: `It reads the plan that EXPLAIN EXTENDED shows. ${FIX_REPORT}`,
    without: "`query --consistent` will not work, though a notebook can still read at a consistent point.",
    async attempt({ engine, main }) {
      const { version } = (main.merges[0] as Merge).commit;
      const { rows } = await queryAtVersions(engine, `SELECT * FROM ${main.sql} ORDER BY 1`, () => version);
      expectEqual(`The rows of version ${version}`, await listed(rows), FIRST_ROWS);
      return "Spark's plan showed that a query reads its table at the version given";
    },
  },
  {
    check: "queries",
    needs: "merge",
    fix: `\`query\`, \`verify\` and the search for lost files need them. ${FIX_REPORT}`,
    async attempt(scratch) {
      const { engine, main } = scratch;
      const nested = await scratch.query(`SELECT array(name) FROM ${main.sql} WHERE id = 1`);
      expectEqual("A nested value", nested, [['["one"]']]);
      expectEqual("The list of lost files", [(await engine.findLostFile(main.name)) ?? []].flat(), []);
      return "Read a nested value, and opened each of the table's files";
    },
  },
];

/** Looks up the row that the second merge deleted. Undefined if the version is gone. */
export async function lookUpThird(scratch: Scratch, version: number): Promise<unknown> {
  const { engine, main } = scratch;
  const files = await scratch.stage(await encodeKeys(engine.format, [ID], [["3"]]), [ID], 1);
  return engine.lookUp({ table: main.name, version, files, keys: KEYS, columns: [NAME] });
}
