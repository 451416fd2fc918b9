import { StagemergeError } from "../model/errors.js";

/** The Spark server that a JDBC URL names, and how to connect to it. */
export interface Endpoint {
  /** Identifies the server without secrets, and is the same for every spelling of its URL. */
  identity: string;
  host: string;
  port: number;
  tls: boolean;
  transport: "sasl" | "noSasl" | "http";
  /** Begins with a slash. */
  httpPath: string;
  user: string;
  password: string;
  /** Present for Oracle AI Data Platform, whose requests must be signed. */
  aidp?: { profile?: string; configFile?: string; tokenAuthType?: string };
}

const JDBC_URL = /^jdbc:(hive2|spark):\/\/([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?(?:\/[\w-]*)?(?:;(.*))?$/i;

/** Parses `engine.url`. Errors never quote the URL, which may hold a password. */
export function parseJdbcUrl(url: string): Endpoint {
  const [, scheme, hostName, portText, rest = ""] = JDBC_URL.exec(url.trim()) ?? [];
  if (!scheme || !hostName) throw refusal("is not a JDBC URL of Spark");
  const properties = propertiesOf(rest);
  const aidp = /^(aidp|idl)$/i.test(properties.get("sparkservertype") ?? "");
  if (scheme.toLowerCase() === "spark" && !aidp)
    throw refusal("begins with jdbc:spark: but lacks SparkServerType=AIDP");
  if (aidp && !properties.get("httppath")) throw refusal("lacks httpPath, which names the cluster");

  const transport = aidp ? "http" : transportOf(properties);
  const tls = aidp || usesTls(properties);
  const host = hostName.toLowerCase();
  const port = Number(portText ?? (transport === "http" && tls ? 443 : 10000));
  if (port < 1 || port > 65535) throw refusal("has a port outside 1 to 65535");
  const httpPath = `/${(properties.get("httppath") ?? "cliservice").replace(/^\/+|\/+$/g, "")}`;
  return {
    identity: `spark://${host}:${port}${transport === "http" ? httpPath : ""}`,
    host,
    port,
    tls,
    transport,
    httpPath,
    user: properties.get("user") || "anonymous",
    password: properties.get("password") || "anonymous",
    ...(aidp && {
      aidp: {
        profile: properties.get("ociprofile"),
        configFile: properties.get("ociconfigfile"),
        tokenAuthType: properties.get("ocitokenauthtype"),
      },
    }),
  };
}

function propertiesOf(text: string): Map<string, string> {
  const pairs = text.split(";").filter((pair) => pair.trim() !== "");
  return new Map(
    pairs.map((pair) => {
      const [, name, value] = /^\s*([\w.]+)\s*=(.*)$/.exec(pair) ?? [];
      if (name === undefined || value === undefined) throw refusal("has a property that is not name=value");
      return [name.toLowerCase(), value.trim()];
    }),
  );
}

function transportOf(properties: Map<string, string>): Endpoint["transport"] {
  if (properties.has("principal")) throw refusal("asks for Kerberos, which is not supported");
  const mode = properties.get("transportmode")?.toLowerCase() ?? "binary";
  if (mode === "http") return "http";
  if (mode !== "binary") throw refusal("has a transportMode other than binary or http");
  return properties.get("auth")?.toLowerCase() === "nosasl" ? "noSasl" : "sasl";
}

/** A misspelt value must not send the password in clear. */
function usesTls(properties: Map<string, string>): boolean {
  const ssl = properties.get("ssl") ?? "false";
  if (!/^(true|1|false|0)$/i.test(ssl)) throw refusal("has an ssl other than true or false");
  return /^(true|1)$/i.test(ssl);
}

function refusal(cause: string): StagemergeError {
  return new StagemergeError("config", `\`engine.url\` ${cause}`, {
    fix: "Paste the JDBC URL from the cluster's connection details in AIDP, or write jdbc:hive2://HOST:PORT;user=NAME;password=SECRET.",
  });
}
