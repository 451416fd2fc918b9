#!/usr/bin/env node
import { codeOf } from "../model/errors.js";
import { tuneHeap } from "./heap.js";
import { program } from "./program.js";
import { terminal } from "./terminal.js";

// A reader such as `head` may stop listening.
process.stdout.on("error", (error) => (codeOf(error) === "EPIPE" ? process.exit() : terminal.fail(error)));

tuneHeap();
await program.parseAsync().catch((error: unknown) => terminal.fail(error));
