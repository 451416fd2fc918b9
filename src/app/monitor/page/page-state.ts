import type { Headline } from "../../health/headline.js";
import type { Health } from "../../health/health.js";
import type { StageSummary } from "../../health/stage-reader.js";
import type { Timeline } from "../timeline.js";
import type { Query } from "./links.js";

export interface Message {
  at: number;
  kind: "notice" | "retrying";
  text: string;
}

/** What any page is made from. */
export interface PageState {
  health: Health;
  headline: Headline;
  /** Undefined until the stage has been read, and while it is gone. */
  summary: StageSummary | undefined;
  timeline: Timeline;
  /** Newest first. */
  messages: Message[];
  query: Query;
}
