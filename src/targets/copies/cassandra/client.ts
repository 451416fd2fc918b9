import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import { Client, type HostMap, policies } from "cassandra-driver";
import { StagemergeError } from "../../../model/errors.js";
import { CASSANDRA_URL, parseCassandraUrl } from "../../../settings/copies/cassandra-settings.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import { readTlsFiles } from "../../../settings/read-file.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/i;

/** A driver's client that has not connected yet. Relative paths start from `folder`. */
export async function newClient(copy: CopySettings, folder: string): Promise<Client> {
  const url = parseCassandraUrl(copy.url);
  if (!url)
    throw new StagemergeError("config", "its `url` is not understood", {
      fix: `Write it as ${CASSANDRA_URL}. The keyspace goes in \`target\`.`,
    });
  const { contactPoints, username } = url;
  const password = copy.password ?? url.password;
  const hosts = contactPoints.map(({ host }) => host);
  const { tls = password !== undefined && !hosts.every((host) => LOOPBACK.test(host)) } = copy;
  return new Client({
    contactPoints: contactPoints.map(({ host, port }) => `${isIP(host) === 6 ? `[${host}]` : host}:${port}`),
    // The nodes that the driver finds by itself are reached on this port.
    protocolOptions: { port: contactPoints[0]?.port },
    ...(username && { credentials: { username, password: password ?? "" } }),
    ...(tls && { sslOptions: await tlsOptions(tls === true ? {} : tls, hosts, folder) }),
    policies: {
      loadBalancing: new InDatacenter(copy.datacenter),
      // A shutdown does not cancel this wait, so a longer one would keep the process alive.
      reconnection: new policies.reconnection.ConstantReconnectionPolicy(1000),
    },
    // The protocol's own limit. `InFlight` sets ours for each table, and the driver's would be too low for several.
    pooling: { maxRequestsPerConnection: 32_768 },
    applicationName: "stagemerge",
    monitorReporting: { enabled: false },
    encoding: { useUndefinedAsUnset: true, copyBuffer: false },
  });
}

async function tlsOptions(
  { verifyHost = true, ...paths }: Exclude<CopySettings["tls"], boolean | undefined>,
  contactPoints: string[],
  folder: string,
): Promise<ConnectionOptions> {
  return {
    ...(await readTlsFiles(paths, folder, "copies.tls")),
    // The driver's default accepts any certificate.
    rejectUnauthorized: true,
    // The driver connects to addresses, and has forgotten by then which names led to them.
    checkServerIdentity: (address, certificate) =>
      !verifyHost || contactPoints.some((name) => !isIP(name) && !checkServerIdentity(name, certificate))
        ? undefined
        : checkServerIdentity(address, certificate),
  };
}

/** The driver's own policy, which sends a write to a replica. It needs no name for the data centre if there is only one. */
class InDatacenter extends policies.loadBalancing.DefaultLoadBalancingPolicy {
  declare localDc: string | undefined;

  constructor(localDc: string | undefined) {
    super({ localDc });
  }

  override init(client: Client, hosts: HostMap, done: (error: Error) => void): void {
    const names = [...new Set(hosts.values().map(({ datacenter }) => datacenter))];
    if (names.length === 1) this.localDc ??= names[0];
    const cause = this.localDc ? `has no data centre ${this.localDc}` : "has several data centres";
    const fix = `Set \`datacenter\` to ${names.join(" or ")}.`;
    if (this.localDc && names.includes(this.localDc)) super.init(client, hosts, done);
    else done(new StagemergeError("config", `the cluster ${cause}`, { fix }));
  }
}
