import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The package index that pip would use. */
export function pythonIndex() {
  if (process.env.PIP_INDEX_URL) return withSlash(process.env.PIP_INDEX_URL);
  const settings = spawnSync("python3", ["-m", "pip", "config", "list"], { encoding: "utf8" }).stdout ?? "";
  return withSlash(/^\w+\.index-url='(.+)'$/m.exec(settings)?.[1] ?? "https://pypi.org/simple");
}

/** Maven Central, or the mirror that the user's Maven settings name for it. */
export function mavenRepository(settingsFile = join(homedir(), ".m2", "settings.xml")) {
  const settings = existsSync(settingsFile) ? readFileSync(settingsFile, "utf8").replace(/<!--.*?-->/gs, "") : "";
  const mirror = settings.match(/<mirror>.*?<\/mirror>/gs)?.find((entry) => {
    const mirrored = element(entry, "mirrorOf").split(/\s*,\s*/);
    return !mirrored.includes("!central") && ["central", "*", "external:*"].some((name) => mirrored.includes(name));
  });
  return withSlash(mirror ? element(mirror, "url") : "https://repo.maven.apache.org/maven2");
}

function element(xml, name) {
  return new RegExp(`<${name}>(.*?)</${name}>`, "s").exec(xml)?.[1].trim() ?? "";
}

function withSlash(url) {
  return url.replace(/\/?$/, "/");
}
