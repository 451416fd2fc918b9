import { expect, test } from "vitest";
import { tablesNamedIn } from "../../src/targets/named-tables.js";

test("a query names the table whose change data feed it reads, though that name is a text", () => {
  expect(tablesNamedIn("SELECT 'x.y.z' FROM TABLE_CHANGES( 'a.b.c', 4)")).toEqual(["a.b.c"]);
});
