// Tells repeats from equal changes at a position that does not number them: the rows of one COPY, the statements of a
// compressed MySQL transaction, or an Oracle transaction that has one SCN.
import { compareRanks } from "../../../model/rank.js";
import type { StagedChange } from "../../../model/staged-change.js";
import type { Route } from "../../../settings/map/table-map.js";
import { contentOf, follows, rowKeyOf } from "../../stage/compare-changes.js";
import { LONG_PAUSE_MICROS, RESTART_MICROS } from "../../stage/delivery.js";

/** One change at the position. */
export interface Member {
  change: StagedChange;
  /** Known beforehand for those of earlier merges, and set here for the others. */
  isRepeat?: boolean;
  /** Set on a change that must follow this one of its row, although its ordinal is lower. */
  mustFollow?: StagedChange;
}

/** Members that were sent in one go, after a step back in the log (`rewound`), a long pause (`restarted`) or a short one. */
interface Delivery {
  members: Compared[];
  start: "rewound" | "restarted" | "paused" | "unknown";
}

interface Compared {
  member: Member;
  content: string;
  /** It is known to be another message than the one before it, and not that one read again. */
  continues: boolean;
}

/** `members` are in the order of their arrival. `keys` is empty for a table whose rows may be equal. */
export function judgeSharedPosition(members: Member[], keys: string[], route: Route | undefined): void {
  const deliveries = deliveriesOf(members, route);
  if (keys.length === 0) {
    countEqualChanges(deliveries);
    return;
  }
  const rows = new Map<string | undefined, RowChanges>();
  for (const { members: compared, start } of deliveries) {
    const byKey = new Map<string | undefined, Compared[]>();
    for (const one of compared) {
      const key = rowKeyOf(one.member.change, keys);
      if (!byKey.get(key)?.push(one)) byKey.set(key, [one]);
    }
    for (const [key, ofRow] of byKey) {
      if (!rows.has(key)) rows.set(key, new RowChanges(keys));
      rows.get(key)?.take({ members: ofRow, start });
    }
  }
}

/** Leaves out the copies of a message, which are known by the microsecond at which it was sent. */
function deliveriesOf(members: Member[], route: Route | undefined): Delivery[] {
  const hasMicros = members.some(({ change }) => (change.sentAt ?? 0) % 1000 !== 0);
  const deliveries: Delivery[] = [];
  const messages = new Set<string>();
  let lastSent: number | undefined;
  for (const member of members) {
    const { position, sentAt, rewoundAt = 0, continues } = member.change;
    const content = `${position} ${contentOf(member.change, route)}`;
    const isPrecise = hasMicros && sentAt !== undefined;
    if (isPrecise && messages.size === messages.add(`${sentAt} ${content}`).size) {
      member.isRepeat ??= true;
      continue;
    }
    let start: Delivery["start"] | undefined;
    if (sentAt === undefined || lastSent === undefined) start = continues ? undefined : "unknown";
    else if (rewoundAt > lastSent && rewoundAt <= sentAt) start = "rewound";
    else if (sentAt - lastSent > RESTART_MICROS) start = sentAt - lastSent > LONG_PAUSE_MICROS ? "restarted" : "paused";
    else if (isPrecise ? lastSent - sentAt > RESTART_MICROS : !continues && sentAt <= lastSent) start = "unknown";
    if (start || deliveries.length === 0) deliveries.push({ members: [], start: start ?? "unknown" });
    deliveries.at(-1)?.members.push({ member, content, continues: continues || (isPrecise && !start) });
    lastSent = sentAt;
  }
  return deliveries;
}

/** Without a key, the nth of equal changes in a delivery is a repeat if the deliveries before it have had n. */
function countEqualChanges(deliveries: Delivery[]): void {
  const taken = new Map<string, number>();
  let counts = new Map<string, number>();
  // A connector that goes on within the position sends nothing old after something new.
  let isPastRepeats = false;
  for (const { members, start } of deliveries) {
    if (start !== "paused" || repeatsSeveral(members, taken)) [counts, isPastRepeats] = [new Map(), false];
    for (const { member, content } of members) {
      const [count, known] = [(counts.get(content) ?? 0) + 1, taken.get(content) ?? 0];
      counts.set(content, count);
      member.isRepeat ??= count <= known && !isPastRepeats;
      if (member.isRepeat) continue;
      taken.set(content, known + 1);
      isPastRepeats = start === "restarted" || start === "paused";
    }
  }
}

/** After a short pause, equal rows may simply go on. Different ones that all come again were sent again. */
function repeatsSeveral(members: Compared[], taken: Map<string, number>): boolean {
  const first = members[0]?.content as string;
  const second = members.find(({ content }) => content !== first)?.content;
  return second !== undefined && taken.has(first) && taken.has(second);
}

/**
 * The changes of one row. A delivery repeats them for as long as it runs along them. Where it could as well go on
 * from them, it is taken as new: a run that is applied again in its order still leaves the right row.
 */
class RowChanges {
  private readonly taken: Compared[] = [];
  private readonly firstIndexOf = new Map<string, number>();
  /** The change with the highest rank. */
  private highest: StagedChange | undefined;

  constructor(private readonly keys: string[]) {}

  take(delivery: Delivery): void {
    let next = this.startOf(delivery);
    for (const compared of delivery.members) {
      const { member, content } = compared;
      const isRunningAlong = next !== undefined && next < this.taken.length;
      const index =
        isRunningAlong && this.taken[next as number]?.content === content ? next : this.firstIndexOf.get(content);
      member.isRepeat ??= index !== undefined && (isRunningAlong || !this.canComeAgain(compared));
      if (member.isRepeat) next = index === undefined ? undefined : index + 1;
      else {
        next = undefined;
        this.add(compared);
      }
    }
  }

  /** Where among the changes so far a delivery begins, if it repeats any. */
  private startOf({ members, start }: Delivery): number | undefined {
    const first = this.firstIndexOf.get(members[0]?.content as string);
    if (first === undefined || start === "rewound") return first;
    for (let index = Math.max(first, this.taken.length - members.length); index < this.taken.length; index++)
      if (this.taken.slice(index).every(({ content }, at) => content === members[at]?.content)) return index;
    return undefined;
  }

  private canComeAgain({ member: { change }, content, continues }: Compared): boolean {
    const last = this.taken.at(-1) as Compared;
    const fit = follows(last.member.change, change, this.keys);
    // An update that changes nothing can be made twice.
    return last.content === content ? fit === "likely" && continues : fit !== "no";
  }

  private add(compared: Compared): void {
    const { member, content } = compared;
    const { change } = member;
    const last = this.taken.at(-1)?.member.change;
    if (!this.firstIndexOf.has(content)) this.firstIndexOf.set(content, this.taken.length);
    this.taken.push(compared);
    if (!last || !this.highest || compareRanks(change.rank, this.highest.rank) >= 0) this.highest = change;
    else if (!change.unique && hasImageToFollow(change) && follows(last, change, this.keys) !== "no")
      member.mustFollow = this.highest;
  }
}

/** An update without a before image would seem to follow anything. */
function hasImageToFollow({ operation, before }: StagedChange): boolean {
  return operation === "insert" || before !== undefined;
}
