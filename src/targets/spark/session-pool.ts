import pLimit from "p-limit";
import { StagemergeError } from "../../model/errors.js";
import { NEW_SESSION, Session, type SessionOptions, type SparkConf } from "./session.js";
import { BASE_TUNING } from "./tuning.js";
import { Ways } from "./ways.js";

const POOL_SIZE = 8;

/** Every session reads values as they were written, whatever the cluster's defaults. */
const EXACT_READING: SparkConf = {
  "spark.sql.variable.substitute": "false",
  "spark.sql.session.timeZone": "UTC",
  "spark.sql.datetime.java8API.enabled": "true",
  // Dates before 1582 are on the proleptic calendar, like all others.
  "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
  "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
  "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
  "spark.sql.avro.datetimeRebaseModeInRead": "CORRECTED",
  // Other readers take the default, INT96, for nanoseconds, which end in 2262.
  "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
};

/** Our own statements fail where a lenient Spark would give NULL or skip a file. */
const STRICT: SparkConf = {
  "spark.sql.ansi.enabled": "true",
  "spark.sql.parser.escapedStringLiterals": "false",
  "spark.sql.files.ignoreMissingFiles": "false",
  "spark.sql.files.ignoreCorruptFiles": "false",
};

export const SESSION_SETTINGS: SparkConf = { ...EXACT_READING, ...STRICT };

const PROBE = { name: "stagemerge.probe", value: "visible" };

/** Lends each session to one caller at a time, since a fence is a setting of the session. */
export class SessionPool {
  readonly ways = new Ways();
  private readonly limit = pLimit(POOL_SIZE);
  private readonly all = new Set<Session>();
  private readonly idle: Session[] = [];
  private areSettingsChecked = false;
  private hasWorked = false;
  private isClosed = false;

  constructor(private readonly options: SessionOptions) {}

  use<Result>(task: string, work: (session: Session) => Promise<Result>, tuning: SparkConf): Promise<Result> {
    return this.limit(async () => {
      const session = (await this.takeIdle()) ?? (await this.open(SESSION_SETTINGS));
      session.task = task;
      try {
        await session.tune({ ...BASE_TUNING, ...tuning });
        return await work(session);
      } finally {
        this.idle.push(session);
      }
    });
  }

  /** A session outside the pool, for SQL that may change its settings. The caller must `discard` it. */
  openPrivate(): Promise<Session> {
    return this.open(EXACT_READING);
  }

  /** Opens a session and gives it no settings. The caller must `discard` it. */
  openBare(): Promise<Session> {
    return this.connect(async () => {});
  }

  async discard(session: Session): Promise<void> {
    this.all.delete(session);
    await session.close();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.all].map((session) => this.discard(session)));
  }

  private async takeIdle(): Promise<Session | undefined> {
    const session = this.idle.pop();
    if (!session || (await session.isAlive())) return session;
    // The others have been idle for longer, so the server has most likely dropped them too.
    await Promise.all([session, ...this.idle.splice(0)].map((dead) => this.discard(dead)));
    return undefined;
  }

  private open(settings: SparkConf): Promise<Session> {
    return this.connect(async (session) => {
      if (!this.areSettingsChecked) await this.checkSettings(session);
      await session.set(settings);
    });
  }

  private async connect(prepare: (session: Session) => Promise<void>): Promise<Session> {
    if (this.isClosed) throw new StagemergeError("transient", "The Spark engine has been closed");
    const session = new Session({ ...this.options, hasWorked: () => this.hasWorked }, this.ways);
    this.all.add(session);
    try {
      await session.open();
      this.hasWorked = true;
      await prepare(session);
      return session;
    } catch (error) {
      await this.discard(session);
      throw error;
    }
  }

  /**
   * A fence is a setting, so it must last to the next statement, show in no other session, and end when it is reset.
   * Where sessions share settings, one table's fence would make Delta skip another table's MERGE.
   */
  async checkSettings(session: Session): Promise<void> {
    const { identity } = this.options.endpoint;
    const hasProbe = async (one: Session): Promise<boolean> => (await one.get(PROBE.name)) === PROBE.value;
    await session.withSettings({ [PROBE.name]: PROBE.value }, async () => {
      if (!(await hasProbe(session))) {
        throw new StagemergeError("config", `A session at ${identity} forgets its settings`, {
          fix: "Connect to the cluster so that a session's statements all reach the same Spark session; merges cannot be made exactly-once otherwise.",
        });
      }
      const witness = await this.openBare();
      if (!(await hasProbe(witness).finally(() => this.discard(witness)))) return;
      throw new StagemergeError("config", `Sessions at ${identity} share their settings`, {
        fix: "Set spark.sql.hive.thriftServer.singleSession to false on the cluster; merges cannot be made exactly-once otherwise.",
      });
    });
    if (await hasProbe(session))
      this.ways.note("reset", NEW_SESSION, new StagemergeError("engine", "RESET leaves a setting as it is"));
    this.areSettingsChecked = true;
  }
}
