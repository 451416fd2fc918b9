import { parseTimestamp } from "../../model/values/time.js";

const MINUTE_LENGTH = "2026-03-01 09:15".length;
const SECONDS = /:[0-5]\d\.\d{6}$/y;

/** Microseconds since 1970, and how much later the same wall-clock time comes again, or 0. */
interface Instant {
  micros: number;
  repeatsAfter: number;
}

/** Parses commit times quickly: nearly all fall in the minute of the last, and only a new minute is fully parsed. */
export class CommitClock {
  private lastText: string | undefined;
  private last: Instant | undefined;
  private minuteText: string | undefined;
  private minute: Instant | undefined;

  constructor(private readonly timeZone: string) {}

  /** Microseconds since 1970, or undefined if the text is no timestamp. */
  read(text: string): number | undefined {
    return this.instantOf(text)?.micros;
  }

  /** The later of the two instants that a time can mean in the hour before the clocks go back. */
  laterInstant(text: string): number | undefined {
    const instant = this.instantOf(text);
    return instant?.repeatsAfter ? instant.micros + instant.repeatsAfter : undefined;
  }

  private instantOf(text: string): Instant | undefined {
    if (text !== this.lastText) {
      this.lastText = text;
      SECONDS.lastIndex = MINUTE_LENGTH;
      this.last = SECONDS.test(text) ? this.readByMinute(text) : this.parse(text);
    }
    return this.last;
  }

  private readByMinute(text: string): Instant | undefined {
    const minuteText = text.slice(0, MINUTE_LENGTH);
    if (minuteText !== this.minuteText) {
      this.minuteText = minuteText;
      this.minute = this.parse(minuteText);
    }
    if (!this.minute) return undefined;
    const micros = this.minute.micros + Number(text.slice(-9, -7)) * 1_000_000 + Number(text.slice(-6));
    return { micros, repeatsAfter: this.minute.repeatsAfter };
  }

  private parse(text: string): Instant | undefined {
    const instant = parseTimestamp(text.trim(), this.timeZone);
    return instant && { micros: Number(instant.micros), repeatsAfter: instant.repeatsAfter };
  }
}
