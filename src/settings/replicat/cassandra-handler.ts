// Turns a Replicat's Cassandra handler into an entry of `copies`. A MAP's TARGET names a Delta table's schema and name,
// and so, by the entry's default `target`, the keyspace and the table.

import { consistency, parseCassandraUrl } from "../copies/cassandra-settings.js";
import { type CopySettings, copyLabel, copySettings } from "../copies/copy-settings.js";
import type { Settings } from "../settings.js";
import { type Handler, type PropertiesFile, type Property, refuse } from "./properties-file.js";

/** The properties that are read, and then those that only say how the Replicat does its work. */
const KNOWN = [
  ...["type", "contactPoints", "port", "username", "password", "dataCenter", "consistencyLevel", "withSSL"],
  ...["DatastaxJSSEConfigPath", "abendOnUnmappedColumns"],
  ...["mode", "cassandraMode", "batchType", "compressedUpdates", "ddlHandling"],
].map((name) => name.toLowerCase());

/**
 * Without `own`, each handler is a copy. Otherwise the user's entries are all the copies, and one that has a handler's
 * contact points takes from it what it does not set. So a handler's login goes to no other cluster.
 */
export function withCassandraHandlers(
  properties: PropertiesFile,
  own: CopySettings[] | undefined,
): Pick<Settings, "copies" | "notices"> {
  let copies = own ?? [];
  const notices: string[] = [];
  for (const handler of properties.handlers("cassandra")) {
    const { place } = handler.get("type") as Property;
    const url = urlOf(handler);
    const isOfHandler = (copy: CopySettings): boolean => nodesOf(copy.url) === nodesOf(url);
    if (!own) copies = [...copies, copySettings.parse({ url })];
    if (!copies.some(isOfHandler)) {
      notices.push(`${place}: nothing is copied to ${url}, since \`copies\` has no entry for it`);
      continue;
    }
    copies = copies.map((copy) => (isOfHandler(copy) ? completed(copy, handler) : copy));
    const unknown = unknownOf(handler).map(({ name }) => name);
    if (unknown.length > 0) notices.push(`${place}: not known, and so not read: ${unknown.join(", ")}`);
  }
  return { copies, notices };
}

function urlOf(handler: Handler): string {
  const [points, port] = [handler.get("contactpoints"), handler.get("port")];
  if (port && !(/^\d+$/.test(port.value) && parseCassandraUrl(`cassandra://host:${port.value}`)))
    throw refuse(port, "is no port", "Correct it.");
  const nodes = (points?.value ?? "localhost").split(/\s*,\s*/).filter(Boolean);
  const hosts = nodes.map((node) => (/^[\da-f]*:[\da-f]*:/i.test(node) ? `[${node}]` : node));
  const url = `cassandra://${hosts.map((host) => (/:\d+$/.test(host) ? host : `${host}:${port?.value ?? 9042}`))}`;
  if (!points || (parseCassandraUrl(url) && !url.includes("@"))) return url;
  throw refuse(points, "is not a list of hosts", "Write their names or addresses, with commas between them.");
}

function nodesOf(url: string): string | undefined {
  const nodes = parseCassandraUrl(url)?.contactPoints.map(({ host, port }) => `${host.toLowerCase()} ${port}`);
  return nodes?.sort().join();
}

/** A property is looked at only if the entry lacks its setting, so that each refusal has a way out. */
function completed(copy: CopySettings, handler: Handler): CopySettings {
  return {
    ...copy,
    ...(!parseCassandraUrl(copy.url)?.username && loginOf(copy, handler)),
    datacenter: copy.datacenter ?? handler.get("datacenter")?.value,
    consistency: copy.consistency ?? consistencyOf(handler.get("consistencylevel")),
    tls: copy.tls ?? tlsOf(handler),
    allow: copy.allow ?? (isTrue(handler.get("abendonunmappedcolumns")) === false ? ["missing-columns"] : undefined),
  };
}

function loginOf(copy: CopySettings, handler: Handler): Pick<CopySettings, "url" | "password"> | undefined {
  const username = plainValueOf(handler.get("username"));
  if (username === undefined) return undefined;
  return {
    url: copyLabel(copy).replace("://", `://${encodeURIComponent(username)}@`),
    password: copy.password ?? plainValueOf(handler.get("password")),
  };
}

function plainValueOf(property: Property | undefined): string | undefined {
  if (!property || !/^ORACLEWALLET(USERNAME|PASSWORD)\[/i.test(property.value)) return property?.value;
  const fix = "Add an entry to `copies` with the same contact points, the user in its `url`, and a `password`.";
  throw refuse(property, "is in GoldenGate's credential store, which stagemerge cannot read", fix);
}

function consistencyOf(property: Property | undefined): CopySettings["consistency"] {
  const { data } = consistency.safeParse(property?.value.toLowerCase());
  if (!property || data) return data;
  const fix = "Change it to LOCAL_QUORUM, or set `consistency` in an entry of `copies` with the same contact points.";
  throw refuse(property, "is not a level at which a replica confirms each write", fix);
}

/** The handler's default is plain text. A property that is not known may ask for TLS, and leaves it to our default. */
function tlsOf(handler: Handler): boolean | undefined {
  if (handler.has("datastaxjsseconfigpath")) return true;
  return isTrue(handler.get("withssl")) ?? (unknownOf(handler).length > 0 ? undefined : false);
}

function isTrue(property: Property | undefined): boolean | undefined {
  if (property && !/^(true|false)$/i.test(property.value))
    throw refuse(property, "is neither true nor false", "Correct it.");
  return property && /^true$/i.test(property.value);
}

function unknownOf(handler: Handler): Property[] {
  return [...handler].flatMap(([name, property]) => (KNOWN.includes(name) ? [] : property));
}
