// Runs inside vitest's workers, whose own messages wait behind a test that never yields.
import { createRequire } from "node:module";
// @ts-expect-error The project's vitest resolves this.
import { afterEach, beforeEach } from "vitest";

const { emit } = createRequire(import.meta.url)("./channel.cjs");

/** @param {any} task @returns {string} */
const nameOf = (task) => (task.suite ? `${nameOf(task.suite)} ${task.name}` : task.name).replaceAll(" > ", " ");

beforeEach((/** @type {any} */ { task }) => emit("start", { file: task.file.filepath, name: nameOf(task), timeout: task.timeout }));
afterEach((/** @type {any} */ { task }) => emit("stop", { file: task.file.filepath, name: nameOf(task) }));
