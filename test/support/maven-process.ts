import { spawn } from "node:child_process";
import { once } from "node:events";
import { SMALL_JVM } from "./maven.js";

export interface JavaProcess {
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts a Java program, and waits until it prints `ready`. */
export async function startJava(classPath: string, args: string[], ready: string): Promise<JavaProcess> {
  const child = spawn("java", [...SMALL_JVM, "-cp", classPath, ...args], { stdio: "pipe" });
  const closed = once(child, "close");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  let log = "";
  await new Promise<void>((resolve, reject) => {
    const read = (text: Buffer) => {
      log = log.slice(-8000) + text;
      if (log.includes(ready)) resolve();
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    closed.then(() => reject(new Error(`${args[0]} did not start:\n${log}`)), reject);
  });
  closed.then(() => child.killed || console.error(`${args[0]} ended by itself:\n${log}`));
  return {
    async stop(signal = "SIGKILL") {
      process.off("exit", kill);
      child.kill(signal);
      await closed;
    },
  };
}
