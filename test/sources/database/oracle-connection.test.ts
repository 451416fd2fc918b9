import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import oracledb from "oracledb";
import { afterEach, expect, test, vi } from "vitest";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { requireDatabase, SourceDatabase } from "../../../src/sources/database/source-database.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { listen } from "../../support/listen.js";
import { scratchFolder } from "../../support/scratch.js";

afterEach(() => void vi.restoreAllMocks());

async function faultOf(database: object, folder = scratchFolder()): Promise<unknown> {
  const settings = await checkSettings({ source: { database: { password: "secret", ...database } } }, folder);
  return SourceDatabase.use(requireDatabase(settings), (open) => open.tables()).catch((error: unknown) => error);
}

/** A listener that answers with a packet of the type REFUSE. */
function refusing(code: number): Promise<number> {
  const text = Buffer.from(`(DESCRIPTION=(ERR=${code}))`);
  const packet = Buffer.concat([Buffer.of(0, 12 + text.length, 0, 0, 4, 0, 0, 0, 0, 0, 0, text.length), text]);
  return listen(createServer((socket) => socket.once("data", () => socket.write(packet))));
}

test.each([
  [12514, "NJS-518"],
  [12528, "NJS-511"],
])("a listener that refuses with %i, as while the database restarts, is an outage", async (code, words) => {
  const fault = await faultOf({ url: `oracle://reader@127.0.0.1:${await refusing(code)}/pdb1` });
  expect(fault).toMatchObject({ kind: "transient", message: expect.stringContaining(words) });
});

test("an alias is found in the wallet, whose certificate is shown to the server", async () => {
  const folder = scratchFolder();
  const [own, client] = [selfSignedCertificate(), selfSignedCertificate()];
  let received = "";
  const server = createTlsServer({ ...own, ca: client.cert, requestCert: true }, (socket) =>
    socket.on("data", (data) => {
      received += data;
      if (received.includes("DESCRIPTION")) socket.destroy();
    }),
  );
  const address = `(address=(protocol=tcps)(host=127.0.0.1)(port=${await listen(server)}))`;
  const rest = "(connect_data=(service_name=shop_service))(security=(ssl_server_dn_match=no))";
  writeFileSync(join(folder, "tnsnames.ora"), `shop_low = (description=${address}${rest})\n`);
  writeFileSync(join(folder, "ewallet.pem"), client.key + client.cert + own.cert);
  await faultOf({ url: "oracle://reader@shop_low", wallet: "." }, folder);
  expect(received).toContain("shop_service");

  const unknown = await faultOf({ url: "oracle://reader@other", wallet: "." }, folder);
  expect(unknown).toMatchObject({ kind: "config", fix: expect.stringContaining("wallet") });
});

test.each([
  ["NJS-530", "transient", "address"],
  ["ORA-01109", "transient", "address"],
  ["ORA-01466", "transient", "address"],
  ["ORA-08103", "transient", "address"],
  ["ORA-12541", "transient", "address"],
  ["NJS-123", "transient", "callTimeout"],
  ["NJS-533", "config", "thick: true"],
  ["ORA-01017", "config", "password"],
])("%s is %s", async (code, kind, words) => {
  vi.spyOn(oracledb, "getConnection").mockRejectedValue(Object.assign(new Error(code), { code }));
  const fault = await faultOf({ url: "oracle://reader@127.0.0.1:1521/pdb1" });
  expect(fault).toMatchObject({ kind, fix: expect.stringContaining(words) });
});

test("thick mode loads the client libraries, and a session has its time limits", async () => {
  const folder = scratchFolder();
  const start = vi.spyOn(oracledb, "initOracleClient").mockReturnValue();
  const connection = { execute: () => Promise.reject(new Error("enough")), close: vi.fn(async () => {}) };
  const connect = vi.spyOn(oracledb, "getConnection").mockResolvedValue(connection as never);
  await faultOf(
    { url: "oracle+tcps://u@127.0.0.1:1522/pdb1?expire_time=5", thick: "client", wallet: "w", callTimeout: "2m" },
    folder,
  );
  expect(start).toHaveBeenCalledWith({ libDir: join(folder, "client"), configDir: join(folder, "w") });
  expect(connect.mock.calls[0]?.[0]).toMatchObject({
    connectString: `tcps://127.0.0.1:1522/pdb1?expire_time=5&wallet_location="${join(folder, "w")}"`,
    expireTime: 1,
  });
  expect(connection).toMatchObject({ callTimeout: 120_000 });
  expect(connection.close).toHaveBeenCalledOnce();
});
