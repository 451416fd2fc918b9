import { expect, test } from "vitest";
import { copyLabel } from "../../src/settings/copies/copy-settings.js";

test.each([
  ["postgres://user@db:5432/shop/", "postgresql://db:5432/shop"],
  ["postgresql://user:hunter2&x=y@db/shop", "postgresql://db/shop"],
  ["postgresql://user:hunter2?x=y@db/shop?sslmode=require", "postgresql://db/shop"],
  ["postgresql://user:hunter2/a?x=y@db/shop", "postgresql://db/shop"],
  ["postgresql://user:hun@ter2@[::1]:5432/shop?sslmode=require", "postgresql://[::1]:5432/shop"],
  ["postgresql://db:5432/shop?user=me&password=a@hunter2", "postgresql://db:5432/shop"],
  ["postgresql:///shop?host=/run/a&password=hunter2&port=5433", "postgresql:///shop?host=/run/a&port=5433"],
  ["cassandra://user:hunter2&x=y@node1:9042,node2", "cassandra://node1:9042,node2"],
])("the label of %s has nothing of its login", (url, label) => {
  expect(copyLabel({ url })).toBe(label);
});
