// Tells from the stack on whose behalf a function runs: the project's, a library's or the framework's.
"use strict";

const { fileURLToPath } = require("node:url");

/** A compiler's own frames are many, and the framework's come after them. */
const DEPTH = 200;
const LOADER = /^node:internal\/modules\/|\/node_modules\/(jest-runtime|vitest|vite-node|vite|tsx|ts-node|@babel\/register|@swc-node\/\w+)\//;
/** These run no module, so whatever happens beneath them is their own work. */
const COMPILER = /\/node_modules\/(@jest\/transform|jest-resolve)\//;
/** These only pass a call on, for whoever has made it. */
const GO_BETWEEN = /^node:(?!internal\/modules\/)|\/node_modules\/(graceful-fs|esbuild|typescript|get-tsconfig)\//;
const EVALUATED = "<evaluated>";

/** The files on the stack, nearest first, without the shims. */
function filesOnStack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (/** @type {Error} */ _, /** @type {any} */ sites) => sites, stackTraceLimit: DEPTH });
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.flatMap((site) => {
    const name = site.isEval() ? EVALUATED : site.getFileName();
    // vitest hands a read of `import.meta.env` on through a proxy of its own.
    const isTrap = name && LOADER.test(name) && site.getFunctionName() === "get";
    return !name || isTrap || name.startsWith(__dirname) ? [] : [name.startsWith("file:") ? fileURLToPath(name) : name];
  });
}

/** Those up to the nearest loader. What lies beyond it has only imported the running code. */
function filesOfThisModule() {
  const files = filesOnStack();
  const loader = files.findIndex((file) => LOADER.test(file));
  return loader < 0 ? files : files.slice(0, loader);
}

/** Whether the framework is finding, reading or compiling a module. @param {(file: string) => boolean} isProject */
function isFrameworkAtWork(isProject) {
  const files = filesOnStack();
  const nearest = files.find((file) => !GO_BETWEEN.test(file)) ?? "";
  return LOADER.test(nearest) || COMPILER.test(files.find((file) => COMPILER.test(file) || isProject(file)) ?? "");
}

/** The file that has made an error. Empty if Node or the engine has. @param {Error} error */
function makerOf(error) {
  const frames = [...String(error.stack).matchAll(/^\s+at (?:.*? \()?(.*?)(?::\d+:\d+)?\)?$/gm)].map(([, place]) => place);
  const [nearest = ""] = frames.filter((place) => !place.startsWith(__dirname));
  return nearest.startsWith("file:") ? fileURLToPath(nearest) : nearest.startsWith("/") ? nearest : "";
}

module.exports = { filesOfThisModule, filesOnStack, isFrameworkAtWork, makerOf };
