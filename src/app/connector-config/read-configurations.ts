import { parse as parseProperties } from "dot-properties";
import { parse as parseYaml } from "yaml";
import { StagemergeError } from "../../model/errors.js";
import { readTextFile } from "../../model/values/text.js";
import type { Properties } from "./debezium-settings.js";

/** Reads the configurations of connectors or Replicats from a file, or the URL of Kafka Connect or of a connector. */
export async function readConfigurations(place: string): Promise<Properties[]> {
  if (/^https?:\/\//i.test(place)) return configurationsIn(await askConnect(new URL(place)));
  const text = await readTextFile(place);
  // YAML's pretty errors would quote a line, which may have a password.
  const isProperties = /\.(properties|props)$/i.test(place);
  return configurationsIn(
    isProperties ? parseProperties(text) : parseYaml(text, { prettyErrors: false, uniqueKeys: false }),
  );
}

async function askConnect(url: URL): Promise<unknown> {
  const login = url.username && `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  Object.assign(url, { username: "", password: "" });
  const path = url.pathname.replace(/\/$/, "");
  if (!path.includes("/connectors/"))
    Object.assign(url, { pathname: `${path.replace(/\/connectors$/, "")}/connectors`, search: "expand=info" });
  const headers = {
    accept: "application/json",
    ...(login && { authorization: `Basic ${Buffer.from(login).toString("base64")}` }),
  };
  const response = await fetch(url, { headers, redirect: "error" });
  if (response.ok) return response.json();
  throw new StagemergeError("config", `${url.href} answers with ${response.status}`, {
    fix: "Check the URL. A login goes into it as https://USER:PASSWORD@HOST.",
  });
}

/** Connect nests a configuration under `config`, and Strimzi under `spec`, with its class beside it. */
function configurationsIn(document: unknown, outer: Record<string, unknown> = {}): Properties[] {
  if (typeof document !== "object" || document === null) return [];
  const members = document as Record<string, unknown>;
  if (!Object.keys(members).some((name) => /^(connector\.class|gg\.|database\.|debezium\.)/i.test(name)))
    return Object.values(members).flatMap((member) => configurationsIn(member, members));
  const named = Object.entries({ name: outer.name, "connector.class": outer.class, ...members }).filter(
    ([, value]) => value != null,
  );
  const properties = Object.fromEntries(named.map(([name, value]) => [asInConnect(name), String(value).trim()]));
  const isServer = "debezium.source.connector.class" in members;
  return [isServer ? { "value.converter": "json", ...properties } : properties];
}

/** Debezium Server has the same settings under prefixes of its own. */
function asInConnect(name: string): string {
  return name
    .replace(/^debezium\.format(\.value)?(?=\.|$)/, "value.converter")
    .replace(/^debezium\.(source\.|(?=transforms))/, "");
}
