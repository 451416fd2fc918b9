/** The outcome of one of `doctor`'s checks. */
export interface Finding {
  check: string;
  status: "ok" | "warning" | "failed";
  message: string;
  fix?: string;
}
