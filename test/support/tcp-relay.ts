import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { freePort } from "./free-port.js";

/** A way to a server on loopback that can be cut, as by a stopped server, or frozen, as by one that hangs. */
export class TcpRelay {
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (client) => this.relay(client));
  private isFrozen = false;

  private constructor(
    readonly port: number,
    /** The server's port. It may be set later, for a server that must know the relay's. */
    public target: number,
  ) {}

  static async start(target = 0): Promise<TcpRelay> {
    const relay = new TcpRelay(await freePort(), target);
    await relay.mend();
    onTestFinished(() => relay.cut());
    return relay;
  }

  /** Ends the connections, and refuses new ones. */
  cut(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** The open connections pass nothing on from now, as behind a firewall that has forgotten them. New ones work. */
  forget(): void {
    for (const socket of this.sockets) socket.pause();
  }

  /** Keeps the connections and accepts new ones, but passes nothing on. */
  freeze(): void {
    this.isFrozen = true;
    this.forget();
  }

  async mend(): Promise<void> {
    this.isFrozen = false;
    for (const socket of this.sockets) socket.resume();
    if (!this.server.listening) await once(this.server.listen(this.port, "127.0.0.1"), "listening");
  }

  private relay(client: Socket): void {
    const server = connect({ port: this.target, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      this.sockets.add(from);
      from.on("data", (bytes) => to.write(bytes)).on("error", () => {});
      from.on("close", () => this.sockets.delete(from) && to.end());
      if (this.isFrozen) from.pause();
    }
  }
}
