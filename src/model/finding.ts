/** The outcome of one of `doctor`'s checks. */
export interface Finding {
  check: string;
  /** A check is skipped if it needs another that failed. */
  status: "ok" | "warning" | "failed" | "skipped";
  message: string;
  fix?: string;
  /** The way that the engine takes because the cluster refused the usual one. */
  way?: string;
}
