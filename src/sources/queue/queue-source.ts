import { isKind, StagemergeError } from "../../model/errors.js";
import { goesByArrival, type Progress, type Source, type SourceRecord } from "../../model/source.js";
import { digestSecrets } from "../../settings/map/mask-key.js";
import type { Settings } from "../../settings/settings.js";
import { briefly } from "../../storage/redis.js";
import { createDecoder, type Decoder } from "../decode/decoder.js";
import { badRecord } from "../decode/fields.js";
import { readRecords, recordsInText } from "../decode/read-records.js";
import { isDelimited } from "../decode/text-splitter.js";
import type { InputFile } from "../files/fingerprints.js";
import { type FileRecord, RepeatFilter } from "../files/repeat-filter.js";
import { type Folder, openFolder } from "../folder/folder.js";
import { parsedOrUndefined } from "../parsed-json.js";
import type { SourceContext } from "../source-context.js";
import { JobFeed, type TextJob } from "./job-feed.js";

type QueueSourceSettings = NonNullable<Settings["source"]["queue"]>;

/** `staged` is how many records of its job are staged once this one is; `ends` is set on the job's last. */
type JobRecord = (SourceRecord | FileRecord) & { job?: TextJob; staged?: number; ends?: boolean };

/** A record that only closes the batch, so that its jobs are completed. */
const ROLL: JobRecord = { place: "", text: "", changes: [] };

/** A batch is limited, because each job that waits for the roll holds a lock that must be renewed. */
const JOBS_PER_BATCH = 5000;

const NOT_UTF8 = badRecord("the job's data is not UTF-8", "Have the producer send UTF-8, and remove the job.");

const PAUSED = new StagemergeError("config", "The queue of `source.queue` is paused, and has jobs that are not read", {
  fix: "Resume the queue, and run again.",
});

export async function openQueueSource(context: SourceContext, settings: QueueSourceSettings): Promise<Source> {
  const url = settings.url ?? context.settings.queue?.url;
  if (url === undefined) {
    throw new StagemergeError("config", "`source.queue` has no Redis", {
      fix: "Set `source.queue.url` or `queue.url`.",
    });
  }
  const files = settings.files === undefined ? undefined : await openFolder(settings.files, context.settings);
  return new QueueSource(context, new JobFeed({ ...settings, url }, context.listen), files);
}

/** Stages the records and files that other programs add to a BullMQ queue, and then completes their jobs. */
class QueueSource implements Source<JobRecord, string[]> {
  readonly name = "queue";
  readonly shared = true;
  private readonly repeats: RepeatFilter;
  private readonly decoder: Decoder;
  private readonly taken: TextJob[] = [];
  private lastTaken: JobRecord | undefined;
  private hasWarned = false;

  constructor(
    private readonly context: SourceContext,
    private readonly feed: JobFeed,
    private readonly files: Folder | undefined,
  ) {
    this.decoder = createDecoder(context.settings);
    this.repeats = new RepeatFilter(
      context.stage.store,
      context.map,
      () => digestSecrets(context.settings),
      this.decoder.lines,
    );
  }

  async findEnd(signal: AbortSignal): Promise<string[]> {
    return (await this.feed.dueIds(signal)) ?? [];
  }

  async *read(_: unknown, signal: AbortSignal, end?: string[]): AsyncIterable<JobRecord[]> {
    if (end) return yield* this.readAll(new Set(end), signal);
    while (!signal.aborted) {
      const job = await this.feed.next(signal);
      if (job) yield* this.readJob(job, signal);
    }
  }

  take(record: JobRecord): void {
    if ("fingerprinter" in record) this.repeats.take(record);
    if (record.job && record.ends) this.taken.push(record.job);
    this.lastTaken = record;
    if (this.hasWarned || !goesByArrival(record, this.context.settings)) return;
    this.hasWarned = true;
    const message = `${record.place} goes by arrival, but a queue can reorder and repeat jobs: send records with positions`;
    this.context.listen({ type: "notice", message });
  }

  isFull(): boolean {
    return this.taken.length >= JOBS_PER_BATCH || this.lastTaken === ROLL;
  }

  progress(): Progress | undefined {
    return this.repeats.progress();
  }

  async acknowledge(): Promise<void> {
    const { job, staged, ends } = this.lastTaken ?? {};
    this.lastTaken = undefined;
    // A run may end within a job, at a limit or a DDL. The next one goes on from there.
    if (job && staged && !ends) await briefly(job.updateProgress({ staged }));
    await this.feed.complete(this.taken.splice(0));
  }

  close(): Promise<void> {
    return this.feed.close();
  }

  /** Takes jobs as they come, until each of these is read here, or finished by another worker. */
  private async *readAll(unread: Set<string>, signal: AbortSignal): AsyncIterable<JobRecord[]> {
    while (unread.size > 0 && !signal.aborted) {
      const job = await this.feed.next(signal);
      if (job) yield* this.readJob(job, signal);
      if (job && unread.delete(job.id as string)) continue;
      // The other worker may be waiting for the jobs that are held here.
      if (!job && this.taken.length > 0) yield [ROLL];
      for (const id of unread) {
        if (!(await this.feed.isFinished(id, signal))) break;
        unread.delete(id);
      }
      if (!job && unread.size > 0 && (await this.feed.isPaused(signal))) throw PAUSED;
    }
  }

  private async *readJob(job: TextJob, signal: AbortSignal): AsyncIterable<JobRecord[]> {
    const place = `job ${job.id} of ${job.queueName}`;
    const content = contentOf(job.data, this.decoder.lines?.settings.lineDelimiter);
    // In delimited text, the escape of a lone surrogate would pass for part of a value.
    const hasHalf = "text" in content && isDelimited(content.text) && content.text.search(LONE_SURROGATE) >= 0;
    if (hasHalf || this.feed.isNotUtf8(job))
      yield [{ place, text: job.data, changes: [], fault: NOT_UTF8, job, ends: true }];
    else if ("text" in content) yield this.recordsIn(job, content.text.replace(LONE_SURROGATE, escaped), place);
    else yield* this.readFile(job, content.file, place, signal);
  }

  private recordsIn(job: TextJob, text: string, place: string): JobRecord[] {
    const records = recordsInText(text, place, this.decoder).map(
      (record, index): JobRecord => ({ ...record, job, staged: index + 1 }),
    );
    const rest = records.slice((job.progress as { staged?: number }).staged ?? 0);
    return [...rest.slice(0, -1), { ...(rest.at(-1) ?? { place, text: "", changes: [], job }), ends: true }];
  }

  private async *readFile(job: TextJob, name: string, place: string, signal: AbortSignal): AsyncIterable<JobRecord[]> {
    const end: JobRecord = { place, text: job.data, changes: [], job, ends: true };
    const file = await this.find(name).catch((error: unknown) =>
      isKind(error, "input") ? error : Promise.reject(error),
    );
    if (file instanceof StagemergeError) return yield [{ ...end, fault: file }];
    const recognize = await this.repeats.open(file);
    for await (const group of readRecords(file.open(), file.name, this.decoder)) {
      yield group.map((record) => ({ ...recognize(record), job }));
      if (signal.aborted) return;
    }
    yield [end];
  }

  private async find(name: string): Promise<InputFile> {
    if (this.files) return this.files.find(name);
    throw new StagemergeError("input", "the job names a file, but `source.queue.files` is not set", {
      fix: "Set it to the folder that holds such files, or remove the job.",
    });
  }
}

/** A lone surrogate is turned back into its JSON escape, so that the decoder refuses its record. */
const LONE_SURROGATE = /\p{Surrogate}/gu;
const escaped = (half: string): string => JSON.stringify(half).slice(1, -1);

/** In delimited text, a blank line could be the end of a value, so a line that has its end gets no second. */
function withLineEnd(text: string, lineDelimiter: string): string {
  const end = isDelimited(text) ? lineDelimiter : "\n";
  return text === "" || text.endsWith(end) ? text : text + end;
}

/** A job's data is `{"file": NAME}`, records as text (one string or a list), or a record or a list of them as JSON. */
function contentOf(json: string, lineDelimiter = "\n"): { file: string } | { text: string } {
  // Text that is not JSON is left to the decoder, which reports why.
  const data = parsedOrUndefined(json);
  const texts = [data].flat();
  if (texts.every((text) => typeof text === "string"))
    return { text: texts.map((text) => withLineEnd(text, lineDelimiter)).join("") };
  const { file, ...others } = Object(data) as { file?: unknown };
  return typeof file === "string" && Object.keys(others).length === 0 ? { file } : { text: json };
}
