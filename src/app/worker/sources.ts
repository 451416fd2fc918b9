import { CAPTURE_SOURCE } from "../../model/capture.js";
import type { ReadingWatch } from "../../model/reading-watch.js";
import type { Source } from "../../model/source.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";

/** Opens a source afresh. */
export type OpenSource = (context: MergeContext, watch?: ReadingWatch) => Promise<Source>;

/** The sources in the settings, by name. A source's code is loaded only if it is used. */
export function configuredSources({ settings }: MergeContext): [name: string, open: OpenSource][] {
  const { folder, queue, dataStream, kafka, database } = settings.source;
  const openers: Record<string, OpenSource | undefined> = {
    folder:
      folder &&
      (async (context) => (await import("../../sources/folder/folder-source.js")).openFolderSource(context, folder)),
    queue:
      queue &&
      (async (context) => (await import("../../sources/queue/queue-source.js")).openQueueSource(context, queue)),
    dataStream:
      dataStream &&
      (async (context) =>
        (await import("../../sources/data-streams/data-stream-source.js")).openDataStreamSource(context)),
    kafka: kafka && (async (context) => (await import("../../sources/kafka/kafka-source.js")).openKafkaSource(context)),
    [CAPTURE_SOURCE]: database?.capture
      ? async (context, watch) => (await import("../capture/open-capture.js")).openCapture({ ...context, watch })
      : undefined,
  };
  return Object.entries(openers).filter((entry): entry is [string, OpenSource] => entry[1] !== undefined);
}
