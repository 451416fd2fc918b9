import { DuckDBInstance } from "@duckdb/node-api";

// Starting DuckDB takes longer than a small load does, and the tests run thousands of those. So the engine is handed
// the instance that it closed last, if that is as good as new. Child processes and `--mode full` start their own.

const create = DuckDBInstance.create.bind(DuckDBInstance);
const spares = new Map<string, Spare>();

interface Spare {
  instance: DuckDBInstance;
  close(): void;
}

DuckDBInstance.create = async (path, options) => {
  if (path !== ":memory:" || !options?.temp_directory) return create(path, options);
  const { temp_directory: folder, ...others } = options;
  const key = JSON.stringify(others);
  const spare = spares.get(key);
  spares.delete(key);
  if (spare && (await renew(spare.instance, folder))) return lend(key, spare);
  spare?.close();
  const instance = await create(path, options);
  return lend(key, { instance, close: () => instance.closeSync() });
};

/** The borrower's handle fails once it is closed, as a real one does. An instance that is still in use is not kept. */
function lend(key: string, spare: Spare): DuckDBInstance {
  let isClosed = false;
  let connections = 0;
  return {
    async connect() {
      if (isClosed) throw new Error("Failed to connect: instance closed");
      connections++;
      const connection = await spare.instance.connect();
      const disconnect = connection.closeSync.bind(connection);
      connection.closeSync = () => {
        connection.closeSync = disconnect;
        connections--;
        disconnect();
      };
      return connection;
    },
    closeSync() {
      if (isClosed) return;
      isClosed = true;
      if (connections > 0 || spares.has(key)) spare.close();
      else spares.set(key, spare);
    },
  } as DuckDBInstance;
}

/** An instance that has spilled refuses another folder, and one that was closed amid its work has tables left. */
async function renew(instance: DuckDBInstance, folder: string): Promise<boolean> {
  const connection = await instance.connect();
  try {
    await connection.run(`SET temp_directory = '${folder.replaceAll("'", "''")}'`);
    return (await connection.runAndReadAll("FROM duckdb_tables() SELECT 1")).currentRowCount === 0;
  } catch {
    return false;
  } finally {
    connection.closeSync();
  }
}
