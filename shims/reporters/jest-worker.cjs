// Runs inside jest's workers, and tells when each test starts. jest's own messages wait behind a test that never yields.
"use strict";

const Module = /** @type {any} */ (require("node:module"));

const TEST_RUNNER = /\/jest-(circus|jasmine2)\/(build\/)?(runner|index)\.js$/;
const OWN_FLAG = `--require=${__filename}`;

/** @param {any} entry A test or a `describe` block. @returns {string[]} */
const titles = (entry) => (entry.parent ? [...titles(entry.parent), entry.name] : []);

/** @param {any} environment @param {string} file */
function watchCircus(environment, file) {
  const { beat, emit } = require("./channel.cjs");
  const own = environment.handleTestEvent;
  let stopBeating = () => {};
  environment.handleTestEvent = function (/** @type {any} */ event, /** @type {any} */ state) {
    const place = () => ({ file, name: titles(event.test).join(" ") });
    if (event.name === "run_start") stopBeating = beat(() => file);
    if (event.name === "test_start") emit("start", { ...place(), timeout: event.test.timeout ?? state.testTimeout });
    if (["test_done", "test_skip", "test_todo"].includes(event.name)) emit("stop", place());
    if (event.name === "run_finish") stopBeating();
    return own?.call(this, event, state);
  };
}

/** jasmine2 is the runner of jest 26. @param {any} jasmine @param {string} file */
function watchJasmine(jasmine, file) {
  const { beat, emit } = require("./channel.cjs");
  const { execute } = jasmine.Spec.prototype;
  jasmine.Spec.prototype.execute = function (/** @type {() => void} */ done, /** @type {boolean} */ isEnabled) {
    const [place, stopBeating] = [{ file, name: this.getFullName() }, beat(() => file)];
    emit("start", { ...place, timeout: this.queueableFn?.timeout?.() });
    const stop = () => {
      stopBeating();
      emit("stop", place);
      done();
    };
    execute.call(this, stop, isEnabled);
  };
}

/** @param {(...passed: any[]) => Promise<any>} runFile */
const watched = (runFile) => async (/** @type {any[]} */ ...passed) => {
  const [, , environment, , file] = passed;
  watchCircus(environment, file);
  const outcome = runFile(...passed);
  if (environment.global.jasmine?.Spec) watchJasmine(environment.global.jasmine, file);
  return outcome;
};

const load = Module._load;
Module._load = function (/** @type {string} */ request, /** @type {any[]} */ ...rest) {
  const loaded = load.call(this, request, ...rest);
  if (!TEST_RUNNER.test(request)) return loaded;
  return typeof loaded === "function" ? watched(loaded) : { ...loaded, __esModule: true, default: watched(loaded.default) };
};
process.execArgv = process.execArgv.filter((flag) => flag !== OWN_FLAG);
