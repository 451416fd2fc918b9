import { StagemergeError } from "../../model/errors.js";

/** Causes that are worth a retry: another writer won a race, or the cluster or its storage failed. */
const TRANSIENT_CAUSE =
  /^(Concurrent\w+Exception|(Metadata|Protocol)ChangedException|\w*IOException|FileNotFoundException|Socket\w*Exception|ConnectException|UnknownHostException|\w*TimeoutException|InterruptedException|RejectedExecutionException|IllegalStateException|OutOfMemoryError|FetchFailedException)$/;

/** The cluster's clients of Object Storage and of S3 give the HTTP status, the first -1 if no reply came. */
const STORAGE_ERROR = /^(Bmc|AmazonS3|S3)Exception$/;
const STORAGE_STATUS = /(?<=\()-?\d+(?=, \w+, (?:true|false)\))|(?<=Status Code: )\d+/;
const PERMANENT_STATUS = /^4(?!01|08|09|29)/;

export const FIX_WHAT_SPARK_NAMES = "Fix what Spark names, then run again.";

const GRANT_IT =
  "The cluster reaches the bucket under its own identity: check the bucket's name, and the policies in docs/how-to/aidp.md or docs/how-to/s3.md.";

const DENIED = /permission|privilege|(?:not |un)authori[sz]ed|access.?(?:denied|control)|forbidden/i;

const JAVA_CLASS = /(?:[a-z]\w*\.)+([\w$]*(?:Exception|Error))\b/;

/** A statement that Spark ran and failed. */
export class StatementError extends StagemergeError {
  /** Spark's error classes, such as TABLE_OR_VIEW_NOT_FOUND, and the Java classes of the exception and its causes. */
  readonly codes: string[];
  /** Spark's own words. */
  readonly reason: string;
  /** The statement's leading keywords, such as ALTER TABLE. */
  readonly keywords: string;

  /** `trace` is a Java stack trace, the only form in which the server reports causes. */
  constructor(task: string, trace: string, statement = "") {
    const heads = trace.split(/^Caused by: /m).map((cause) => cause.split(/\n\s+at /)[0] ?? "");
    const classes = heads.flatMap((head) => JAVA_CLASS.exec(head)?.[1] ?? []);
    const errorClasses = heads.flatMap(
      (head) => /^[\w.$]+: (?:Error running query: )?\[(\w+)[\w.]*\]/.exec(head)?.[1] ?? [],
    );
    const reason = reasonOf(heads[0] ?? "");
    // The root cause decides: a SparkException also wraps a task's failure on a bad value.
    // One with neither cause nor error class is a job that the cluster lost or cancelled.
    const root = classes.at(-1) ?? "";
    const storage = heads.findLast((head) => STORAGE_ERROR.test(JAVA_CLASS.exec(head)?.[1] ?? ""));
    const isDenied = PERMANENT_STATUS.test(STORAGE_STATUS.exec(storage ?? "")?.[0] ?? "");
    const isTransient = storage
      ? !isDenied
      : root === "SparkException"
        ? errorClasses.length === 0
        : TRANSIENT_CAUSE.test(root);
    const fix = isDenied ? GRANT_IT : FIX_WHAT_SPARK_NAMES;
    super(isTransient ? "transient" : "engine", `Spark could not ${task}: ${reason}`, {
      fix: isTransient ? "If this lasts, see the cluster's log." : fix,
    });
    this.codes = [...classes, ...errorClasses];
    this.reason = reason;
    this.keywords = /^[A-Z]+(?: [A-Z]+(?= |$))*/.exec(statement)?.[0] ?? "";
  }

  has(...codes: string[]): boolean {
    return codes.some((code) => this.codes.includes(code));
  }
}

/** A setting that the cluster neither takes nor has already. */
export class RefusedSetting extends StagemergeError {
  constructor(
    readonly setting: string,
    value: string,
    cause: StatementError,
  ) {
    super("engine", `The cluster refuses the setting ${setting}: ${cause.reason}`, {
      fix: `Let sessions set it. If it is one of spark.sql, it may instead be ${value} in the cluster's own Spark settings.`,
      cause,
    });
  }
}

export function failedWith(error: unknown, ...codes: string[]): error is StatementError {
  return error instanceof StatementError && error.has(...codes);
}

/** Whether the cluster says that a right is lacking. */
export function isDenial(error: unknown): boolean {
  return error instanceof StatementError && DENIED.test(error.reason.replace(/`[^`]*`/g, ""));
}

/** The first line, without the wrappers' names. Later lines hold the plan or the statement, with the user's data. */
function reasonOf(head: string): string {
  const [line = ""] = head.replace(/^.*?Error running query: (\[[\w.]+\] )?([\w.$]+: ?)?\s*/, "").split("\n");
  return line.replace(/;$/, "");
}
