import type { Source } from "../../model/source.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";

/** For each source in the settings, a function that opens it afresh. A source's code is loaded only if it is used. */
export function configuredSources(context: MergeContext): (() => Promise<Source>)[] {
  const { folder, queue, dataStream, kafka, database } = context.settings.source;
  const openers = [
    folder && (async () => (await import("../../sources/folder/folder-source.js")).openFolderSource(context, folder)),
    queue && (async () => (await import("../../sources/queue/queue-source.js")).openQueueSource(context, queue)),
    dataStream &&
      (async () => (await import("../../sources/data-streams/data-stream-source.js")).openDataStreamSource(context)),
    kafka && (async () => (await import("../../sources/kafka/kafka-source.js")).openKafkaSource(context)),
    database?.capture ? async () => (await import("../capture/open-capture.js")).openCapture(context) : undefined,
  ];
  return openers.filter((open) => open !== undefined);
}
