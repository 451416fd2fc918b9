// What we assume of the way to the cluster, and of its sessions.
import { ociSettings } from "../../../settings/oci-settings.js";
import type { Settings } from "../../../settings/settings.js";
import { RefusedLogin } from "../../../targets/spark/channel.js";
import { SparkProbe } from "../../../targets/spark/probe.js";
import type { Session } from "../../../targets/spark/session.js";
import { SESSION_SETTINGS } from "../../../targets/spark/session-pool.js";
import type { SparkEngine } from "../../../targets/spark/spark-engine.js";
import { sql } from "../../../targets/spark/sql.js";
import type { Report } from "../report.js";
import { type Assumption, expectEqual, withOtherWays } from "./assumption.js";

export interface Cluster {
  settings: Settings;
  identity: string;
  isAidp: boolean;
  report: Report;
  engine(): Promise<SparkEngine>;
  /** The first attempt to open a session, which `endpoint` makes and `sign-in` judges. */
  opening?: Promise<Session>;
}

export const CREDENTIALS: Assumption<Cluster> = {
  check: "credentials",
  fix: "Check the `oci` settings, and the profile's key_file.",
  async attempt({ settings }) {
    const { loadCredentials } = await import("../../../storage/oci/credentials.js");
    await (await loadCredentials(ociSettings(settings))).signingKey();
    return "There is an OCI key to sign requests with";
  },
};

export const CONNECTION: Assumption<Cluster>[] = [
  {
    check: "endpoint",
    needs: "credentials",
    fix: "Check `engine.url`, and that the cluster is running: a start takes minutes.",
    async attempt(cluster) {
      cluster.opening = (await cluster.engine()).sessions.openBare();
      await cluster.opening.catch((error: unknown) => {
        if (!(error instanceof RefusedLogin)) throw error;
      });
      return `${cluster.identity} answers`;
    },
  },
  {
    check: "sign-in",
    needs: "endpoint",
    fix: "Let this user run statements on the cluster. docs/how-to/aidp.md lists the grants.",
    async attempt({ opening, isAidp, report }) {
      const session = (await opening) as Session;
      session.task = "run a first statement";
      const [[version] = []] = await session.rows(sql("version"));
      report.addVersion("Spark", version);
      return `Signed in ${isAidp ? "with an OCI signature" : "as the URL's user"}, to Spark ${version?.split(" ")[0]}`;
    },
  },
  {
    check: "health probe",
    needs: "sign-in",
    fix: "Check that the cluster is running. A worker would show it as down.",
    async attempt({ settings }) {
      const probe = new SparkProbe(settings);
      await probe.check(true, new AbortController().signal).finally(() => probe.close());
      const message = "The cluster shows that it is up without running a statement";
      if (!probe.refusal) return message;
      return withOtherWays({ status: "ok", message }, [{ way: "opening a session", refusal: probe.refusal }]);
    },
  },
  {
    check: "sessions",
    needs: "sign-in",
    steps: ["reset"],
    fix: "Let sessions run SET. Merges cannot be made exactly-once otherwise.",
    async attempt({ engine, opening }) {
      await (await engine()).sessions.checkSettings((await opening) as Session);
      return "A session keeps its settings, can take them back, and no other session sees them";
    },
  },
  {
    check: "session settings",
    needs: "sessions",
    steps: ["setting"],
    fix: "Give the cluster that value in its own Spark settings. Without it, values may be read or written wrongly.",
    async attempt({ engine }) {
      const readBack = async (session: Session): Promise<void> => {
        for (const [name, value] of Object.entries(SESSION_SETTINGS))
          expectEqual(name, (await session.get(name))?.toLowerCase(), value.toLowerCase());
      };
      await (await engine()).sessions.use("read its settings", readBack, {});
      return `A session has all ${Object.keys(SESSION_SETTINGS).length} settings that keep values exact`;
    },
  },
];
