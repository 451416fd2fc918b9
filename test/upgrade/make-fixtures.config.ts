import { defineConfig } from "vitest/config";

export default defineConfig({ test: { include: ["test/upgrade/make-fixtures.ts"], testTimeout: 600_000 } });
