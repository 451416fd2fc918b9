import { stageAndMerge } from "../../../src/app/operations/load.js";
import type { SettingsInput } from "../../../src/index.js";
import type { Source } from "../../../src/model/source.js";
import { openDataStreamSource } from "../../../src/sources/data-streams/data-stream-source.js";
import { DataStreamServer, type StreamChange, type StreamOptions } from "../../support/data-stream.js";
import { Lab } from "../../support/lab.js";

type StreamSettings = NonNullable<NonNullable<SettingsInput["source"]>["dataStream"]>;

export const insert = (ID: number, NOTE = "new", more = {}): StreamChange => ({
  op_type: "INSERT",
  after: { ID, NOTE },
  ...more,
});
export const update = (ID: number, NOTE: string, more = {}): StreamChange => ({
  op_type: "UPDATE",
  before: { ID },
  after: { ID, NOTE },
  ...more,
});
export const remove = (ID: number): StreamChange => ({ op_type: "DELETE", before: { ID } });

/** The commit time of the trail's nth record. */
export const second = (n: number): string => new Date(Date.UTC(2026, 2, 1, 9, 0, n)).toISOString();

export class StreamLab extends Lab {
  private constructor(
    readonly server: DataStreamServer,
    settings: SettingsInput,
  ) {
    super(settings);
    this.configure({});
  }

  static async start(options: StreamOptions = {}, settings: SettingsInput = {}): Promise<StreamLab> {
    return new StreamLab(await DataStreamServer.start(options), settings);
  }

  configure(stream: StreamSettings): void {
    this.settings.source = { dataStream: { ...this.server.settings, ...stream } };
  }

  /** One run, which ends after exactly this many records, staged or not, or at a failure. */
  tryRead(records = Number.POSITIVE_INFINITY) {
    return this.use(async (stagemerge) => {
      const context = await stagemerge.withEngine();
      return stageAndMerge(context, limited(await openDataStreamSource(context), records), {});
    });
  }

  async read(records: number) {
    const result = await this.tryRead(records);
    if (result.errors[0]) throw result.errors[0];
    return result;
  }

  async failure() {
    return (await this.tryRead()).errors[0];
  }

  async notes(table?: string): Promise<string[]> {
    return (await this.rows(table)).map(({ ID, NOTE }) => `${ID} ${NOTE}`).sort();
  }

  get notices(): string {
    return this.events.flatMap((event) => (event.type === "notice" ? [event.message] : [])).join("\n");
  }
}

function limited(source: Source, records: number): Source {
  return {
    name: source.name,
    take: (record) => source.take(record),
    progress: () => source.progress(),
    async *read(checkpoint, signal) {
      let left = records;
      for await (const group of source.read(checkpoint, signal)) {
        yield group.slice(0, left);
        left -= group.length;
        if (left <= 0) return;
      }
    },
  };
}
