import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { writeProperties } from "./kafka.js";
import { classPath, SMALL_JVM } from "./maven.js";

const HOST = fileURLToPath(new URL("debezium-host.java", import.meta.url));

export type Properties = Record<string, string | number | boolean>;

/** One JVM for many Debezium connectors. Each is known by its folder, where it appends to `events.tsv`. */
export class DebeziumHost {
  /** The end of what the connectors have logged. */
  private log = "";
  private readonly waiting = new Map<string, (failure?: Error) => void>();
  private readonly failed = new Set<string>();
  private readonly closed: Promise<unknown>;

  private constructor(private readonly java: ChildProcessWithoutNullStreams) {
    java.stderr.on("data", (text) => {
      this.log = this.log.slice(-12_000) + text;
    });
    createInterface(java.stdout).on("line", (line) => {
      const [, answer, folder = ""] = /^(done|failed) (.*)/.exec(line) ?? [];
      if (answer === "failed") this.failed.add(folder);
      this.waiting.get(folder)?.(answer === "failed" ? this.failure() : undefined);
    });
    this.closed = once(java, "close").then(() => {
      for (const settle of this.waiting.values()) settle(this.failure());
    });
  }

  /** The JVM ends by itself when this process does. */
  static async start(): Promise<DebeziumHost> {
    const options = [...SMALL_JVM, "-Xmx1g", "-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"];
    return new DebeziumHost(spawn("java", [...options, "-cp", await classPath("debezium"), HOST]));
  }

  /** Goes on from the offsets in the folder, if there are any. */
  startConnector(folder: string, properties: Properties): Promise<void> {
    writeProperties(join(folder, "connector.properties"), {
      "offset.storage.file.filename": join(folder, "offsets"),
      "offset.flush.interval.ms": 0,
      "poll.interval.ms": 20,
      "errors.max.retries": 0,
      "record.processing.threads": 1,
      ...properties,
    });
    appendFileSync(join(folder, "events.tsv"), "");
    this.failed.delete(folder);
    return this.send("start", 0, folder);
  }

  /** From now on, events are written but their offsets are not saved. A stop then leaves what a crash would. */
  holdOffsets(folder: string): Promise<void> {
    return this.send("hold", 0, folder);
  }

  /** First saves the offsets of the first `saved` events since `holdOffsets`. */
  stopConnector(folder: string, saved = 0): Promise<void> {
    return this.send("stop", saved, folder);
  }

  assertRunning(folder: string): void {
    if (this.failed.has(folder) || this.java.exitCode !== null) throw this.failure();
  }

  async stop(): Promise<void> {
    this.java.kill("SIGKILL");
    await this.closed;
  }

  private send(command: string, number: number, folder: string): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiting.set(folder, (failure) => (failure ? reject(failure) : resolve()));
      this.java.stdin.write(`${command} ${number} ${folder}\n`);
    });
  }

  private failure(): Error {
    return new Error(`Debezium failed:\n${this.log}`);
  }
}
