import type { Source } from "../../model/source.js";
import type { MergeContext } from "../../pipeline/commit/context.js";

/** Opens a source afresh, as is done after every failure. */
export type OpenSource = () => Promise<Source>;

/** The sources that the settings name. Each one's code is loaded only if it is used. */
export function configuredSources(context: MergeContext): OpenSource[] {
  const { folder, queue, dataStream, kafka } = context.settings.source;
  const openers = [
    folder && (async () => (await import("../../sources/folder/folder-source.js")).openFolderSource(context, folder)),
    queue && (async () => (await import("../../sources/queue/queue-source.js")).openQueueSource(context, queue)),
    dataStream &&
      (async () => (await import("../../sources/data-streams/data-stream-source.js")).openDataStreamSource(context)),
    kafka && (async () => (await import("../../sources/kafka/kafka-source.js")).openKafkaSource(context)),
  ];
  return openers.filter((open) => open !== undefined);
}
