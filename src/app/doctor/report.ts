// The file for a bug report. It is built from numbers, codes and words of our own. It has no message, since a server may
// quote a password or a row in one, and no name of a host, a user, a bucket or a table.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { arch, platform } from "node:os";
import { codeOf, StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import type { Settings } from "../../settings/settings.js";
import { RefusedSetting, StatementError } from "../../targets/spark/statement-error.js";
import { outlineOf } from "./settings-outline.js";

/** What an error shows without its text. */
interface Cause {
  kind?: string;
  /** The leading keywords of the statement that Spark refused. */
  statement?: string;
  setting?: string;
  httpStatus?: number;
  /** Spark's error classes, Java's exceptions, and the codes of Node and of the databases. */
  codes: string[];
  /** Where in stagemerge it was thrown, by which its message can be found. */
  at?: string;
}

interface Result extends Pick<Finding, "check" | "status" | "way"> {
  millis?: number;
  cause?: Cause;
}

export const REPORT_MARK = "stagemerge doctor";

const require = createRequire(import.meta.url);
const ROOT = new URL("../../../", import.meta.url);
const LONGEST_CHAIN = 8;
const CODE = /^[A-Z\d][\w-]{2,79}$/;
/** A shorter word of the settings would match codes by chance. */
const LONG_WORD = /[^\W_]{6,}/g;

export class Report {
  private readonly results: Result[] = [];
  private readonly versions = new Map<string, string>();
  private settings: Settings | undefined;

  addSettings(settings: Settings): void {
    this.settings = settings;
  }

  /** Keeps only the version's number from what the server says. `part` must be a fixed text. */
  addVersion(part: string, said: string | null | undefined): void {
    const number = /^\d{1,3}(\.\d{1,3}){1,4}(?!\d)/.exec(said ?? "")?.[0];
    if (number) this.versions.set(part, number);
  }

  addResult({ check, status, way }: Finding, error: unknown, millis?: number): void {
    this.results.push({ check, status, way, millis, cause: error === undefined ? undefined : causeOf(error) });
  }

  toJSON(): object {
    const given = JSON.stringify([this.settings, Object.values(process.env)]);
    const words = given.match(LONG_WORD) ?? [];
    // A server chooses its codes, so one might be made of something that it was sent.
    const isEcho = (code: string): boolean => given.includes(code) || words.some((word) => code.includes(word));
    return {
      report: REPORT_MARK,
      at: new Date().toISOString(),
      versions: {
        stagemerge: require("stagemerge/package.json").version,
        Node: process.versions.node,
        system: `${platform()} ${arch()}`,
        ...Object.fromEntries(this.versions),
      },
      settings: this.settings && outlineOf(this.settings),
      results: this.results.map(({ cause, ...result }) => ({
        ...result,
        cause: cause && { ...cause, codes: cause.codes.filter((code) => !isEcho(code)) },
      })),
    };
  }
}

function causeOf(error: unknown): Cause {
  const chain: unknown[] = [];
  for (let link = error; link && chain.length < LONGEST_CHAIN; link = (link as Error).cause) chain.push(link);
  const codes = chain.flatMap((link) => (link instanceof StatementError ? link.codes : [codeOf(link)]));
  return {
    kind: error instanceof StagemergeError ? error.kind : undefined,
    statement: chain.find((link) => link instanceof StatementError)?.keywords,
    setting: chain.find((link) => link instanceof RefusedSetting)?.setting,
    httpStatus: chain.map(httpStatusOf).find((status) => status !== undefined),
    codes: [...new Set(codes)].filter((code): code is string => typeof code === "string" && CODE.test(code)),
    at: error instanceof Error ? placeOf(error) : undefined,
  };
}

/** As our own clients, OCI's and S3's give it. */
function httpStatusOf(error: unknown): number | undefined {
  const { status, statusCode, $metadata } = error as Record<string, Record<string, unknown> | undefined>;
  const found: unknown = status ?? statusCode ?? $metadata?.httpStatusCode;
  return typeof found === "number" && found >= 100 && found < 600 ? found : undefined;
}

/** The first frame in our code, without the folder in which that is installed. */
function placeOf({ stack = "", message }: Error): string | undefined {
  const frames = stack.slice(stack.indexOf(message) + message.length).split("\n");
  const places = frames.map((frame) => /^\s+at .*\/(src\/[a-z\d/-]+\.[jt]s):(\d{1,4}):/.exec(frame));
  const [, file, line] = places.find((place) => place && existsSync(new URL(place[1] as string, ROOT))) ?? [];
  return file && `${file}:${line}`;
}
