import { StagemergeError } from "../../../model/errors.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import { Session } from "./session.js";

/** The connections to one database. There are as many as calls have overlapped, and one that has failed is not used again. */
export class Sessions {
  private readonly busy = new Set<Session>();
  private idle: Session[] = [];
  private isClosed = false;

  constructor(private readonly settings: CopySettings) {}

  async transaction<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    const session = this.take();
    try {
      await session.begin();
      const result = await work(session);
      await session.commit();
      this.busy.delete(session);
      this.idle.push(session);
      return result;
    } catch (error) {
      await this.discard(session);
      throw error;
    }
  }

  take(): Session {
    if (this.isClosed) throw new StagemergeError("transient", "the connection was closed");
    this.idle = this.idle.filter((session) => session.isOpen);
    const session = this.idle.pop() ?? new Session(this.settings);
    this.busy.add(session);
    return session;
  }

  async discard(session: Session): Promise<void> {
    await session.abandon();
    this.busy.delete(session);
  }

  close(): void {
    this.isClosed = true;
    for (const session of [...this.busy, ...this.idle]) session.end();
  }
}
