import { parseTimestamp } from "../core/time.js";

const MINUTE_LENGTH = "2026-03-01 09:15".length;
const SECONDS = /:[0-5]\d\.\d{6}$/y;

/** Reads commit times. Nearly all fall in the minute of the one before, and only a new minute needs the calendar. */
export class CommitClock {
  private lastText: string | undefined;
  private lastMicros: number | undefined;
  private minuteText: string | undefined;
  private minuteMicros: number | undefined;

  constructor(private readonly timeZone: string) {}

  /** Microseconds since 1970, or undefined if the text is no timestamp. */
  read(text: string): number | undefined {
    if (text !== this.lastText) {
      this.lastText = text;
      SECONDS.lastIndex = MINUTE_LENGTH;
      this.lastMicros = SECONDS.test(text) ? this.readByMinute(text) : this.parse(text);
    }
    return this.lastMicros;
  }

  private readByMinute(text: string): number | undefined {
    const minuteText = text.slice(0, MINUTE_LENGTH);
    if (minuteText !== this.minuteText) {
      this.minuteText = minuteText;
      this.minuteMicros = this.parse(minuteText);
    }
    if (this.minuteMicros === undefined) return undefined;
    return this.minuteMicros + Number(text.slice(-9, -7)) * 1_000_000 + Number(text.slice(-6));
  }

  private parse(text: string): number | undefined {
    const instant = parseTimestamp(text.trim(), this.timeZone);
    return instant && Number(instant.micros);
  }
}
