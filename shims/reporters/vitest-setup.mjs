// Runs inside vitest's workers, whose own messages wait behind a test that never yields.
import { createRequire } from "node:module";
// @ts-expect-error The project's vitest resolves this.
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";

const { beat, emit } = createRequire(String(process.env.AQE_CHANNEL))("./channel.cjs");
// vitest 2 has not yet told `expect` the file.
const file = Reflect.get(globalThis, "__vitest_worker__")?.filepath ?? expect.getState().testPath;
let stopBeating = () => {};

/** @param {any} task @returns {string} */
const nameOf = (task) => (task.suite && !task.suite.filepath && task.suite.name ? `${nameOf(task.suite)} ${task.name}` : task.name);

emit("enter", { file });
beforeAll(() => void (stopBeating = beat(() => file)));
afterAll(() => stopBeating());
beforeEach((/** @type {any} */ { task }) => emit("start", { file, name: nameOf(task), timeout: task.timeout || 1 }));
afterEach((/** @type {any} */ { task }) => emit("stop", { file, name: nameOf(task) }));
