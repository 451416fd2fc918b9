// Loaded into the released program while a fixture is made. It sets the clock, and can crash it at a write to the stage.
import { pathToFileURL } from "node:url";

const { release, clockOffset, crash } = JSON.parse(process.env.FIXTURE_HOOK);

const RealDate = Date;
globalThis.Date = new Proxy(RealDate, {
  construct: (_, args) => (args.length > 0 ? new RealDate(...args) : new RealDate(Date.now())),
  get: (_, name) => (name === "now" ? () => RealDate.now() + clockOffset : RealDate[name]),
});

// Writes to a matching path never return, and the process dies at the last of them.
if (crash) {
  const { FolderStore } = await import(pathToFileURL(`${release}/dist/src/store/folder-store.js`));
  const { putIfAbsent } = FolderStore.prototype;
  let { skip = 0, count = 1 } = crash;
  FolderStore.prototype.putIfAbsent = async function (path, bytes) {
    if (!path.includes(crash.path) || skip-- > 0) return putIfAbsent.call(this, path, bytes);
    if (crash.when === "after") await putIfAbsent.call(this, path, bytes);
    if (--count === 0) process.kill(process.pid, "SIGKILL");
    return new Promise(() => {});
  };
}
