import { execFile } from "node:child_process";
import { createServer as createProxy } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { promisify } from "node:util";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { openOciStore } from "../../../src/storage/stores/oci-store.js";
import { HttpChannel } from "../../../src/targets/spark/http-channel.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { Lab, ogg } from "../../support/lab.js";
import { listen } from "../../support/listen.js";
import { bucketStore } from "../stores/support.js";

const LOGIN = "ada:hunter2%40";

afterEach(() => void vi.unstubAllEnvs());

/** Names in the environment a proxy that asks for a login, and answers with the tunnels that it has opened. */
async function useProxy({ login = LOGIN, scheme = "http://", hangs = false } = {}): Promise<string[]> {
  const tunnels: string[] = [];
  const proxy = createProxy().on("connect", ({ url = "", headers }, client) => {
    if (hangs) return;
    if (headers["proxy-authorization"] !== `Basic ${btoa("ada:hunter2@")}`)
      return client.end("HTTP/1.1 407 No\r\n\r\n");
    tunnels.push(url);
    const server = connect(Number(url.split(":")[1]), "127.0.0.1").on("error", () => {});
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    return client.pipe(server).pipe(client);
  });
  vi.stubEnv("https_proxy", `${scheme}${login}@127.0.0.1:${await listen(proxy)}`);
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, undefined);
  return tunnels;
}

/** A channel to a gateway that echoes. */
async function openChannel(certificate = selfSignedCertificate(), ca = certificate.cert) {
  const port = await listen(createServer(certificate, (request, response) => request.pipe(response)));
  const endpoint = parseJdbcUrl(`jdbc:hive2://127.0.0.1:${port};transportMode=http;ssl=true;httpPath=cliservice`);
  const channel = new HttpChannel({ endpoint, ca });
  onTestFinished(() => channel.close());
  return { port, echo: async (text: string) => String(await channel.exchange(Buffer.from(text))) };
}

test.each(["http://", ""])("the gateway is reached through one tunnel of the proxy at %sHOST", async (scheme) => {
  const tunnels = await useProxy({ scheme });
  const { port, echo } = await openChannel();
  expect([await echo("a"), await echo("b"), tunnels]).toEqual(["a", "b", [`127.0.0.1:${port}`]]);
});

test("NO_PROXY goes round it", async () => {
  const tunnels = await useProxy();
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  expect([await (await openChannel()).echo("a"), tunnels]).toEqual(["a", []]);
});

test("the certificate is checked in a tunnel too", async () => {
  await useProxy();
  const [untrusted, misnamed] = [selfSignedCertificate(), selfSignedCertificate("DNS:localhost")];
  await expect((await openChannel(untrusted, misnamed.cert)).echo("a")).rejects.toThrow("self-signed");
  await expect((await openChannel(misnamed)).echo("a")).rejects.toThrow("does not match");
});

test.each([
  [{ login: "ada:hunter2" }, "transient", "opened no tunnel: it answered 407"],
  [{ hangs: true }, "transient", "opened no tunnel: no answer"],
  [{ scheme: "socks5://" }, "config", "https_proxy is not the URL"],
])("a proxy with %j is named, and its password is not", async (options, kind, words) => {
  await useProxy(options);
  const { server } = await bucketStore();
  const endpoint = server.settings.endpoint.replace("http:", "https:");
  const store = await openOciStore(server.url, { ...server.settings, endpoint }, { silenceMs: 300, firstPauseMs: 1 });
  const error = await store.get("a").catch((cause) => cause);
  expect(error).toMatchObject({ kind, message: expect.stringContaining(words) });
  expect(error.message).not.toContain("hunter2");
});

test("a load keeps its stage in a bucket behind the proxy", async () => {
  const tunnels = await useProxy();
  const { server } = await bucketStore();
  const certificate = selfSignedCertificate();
  const port = await listen(
    createTlsServer(certificate, (client) => {
      const plain = connect(Number(new URL(server.settings.endpoint).port), "127.0.0.1").on("error", () => {});
      client
        .on("error", () => {})
        .pipe(plain)
        .pipe(client);
    }),
  );
  const lab = new Lab();
  lab.write(
    [{ stage: { url: server.url }, oci: { ...server.settings, endpoint: `https://127.0.0.1:${port}` } }],
    "stagemerge.yaml",
  );
  // Node reads this variable only at its start.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: lab.write([certificate.cert], "ca.pem") };
  const load = [
    `${import.meta.dirname}/../../../dist/src/cli/main.js`,
    "load",
    lab.write([ogg("I", 1, { after: { ID: 1 } })]),
  ];
  await promisify(execFile)(process.execPath, load, { cwd: lab.folder, env });
  expect(new Set(tunnels)).toEqual(new Set([`127.0.0.1:${port}`]));
  expect(tunnels.length).toBeLessThan(server.requests.length / 2);
});
