import { expect, test } from "vitest";
import { tablesNamedIn } from "../../src/targets/named-tables.js";

test("a query names the table whose change data feed it reads, though that name is a text", () => {
  expect(tablesNamedIn("SELECT 'x.y.z' FROM TABLE_CHANGES( 'a.b.c', 4)")).toEqual(["a.b.c"]);
});

test.each([
  `SELECT x AS "Bob's" FROM a.b.c WHERE y = 'z'`,
  "SELECT x AS `Bob's` FROM a.b.c WHERE y = 'z'",
  'SELECT x AS "one--two", "x.y.z" FROM"a"."b"."c"',
  String.raw`SELECT x LIKE '\_' ESCAPE '\' FROM a.b.c WHERE y = 'z'`,
  String.raw`SELECT 'Bob\'s' FROM a.b.c WHERE y = 'z'`,
  "SELECT $$Bob's$$ FROM a.b.c WHERE y = 'z'",
  "SELECT 1 -- Bob's\nFROM a.b.c WHERE y = 'x.y.z'",
])("no quote or dash in a name, a text or a comment hides the table of %s", (sql) => {
  expect(tablesNamedIn(sql)).toEqual(["a.b.c"]);
});
