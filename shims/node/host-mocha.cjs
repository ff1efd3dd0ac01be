// How the probe loads and mocks modules under mocha, which leaves that to Node and to tsx.
"use strict";

const { register } = require("node:module");
const { pathToFileURL } = require("node:url");

/**
 * @param {import("./modules.cjs").TestFile} test @param {import("./modules.cjs").Settings} settings
 * @param {import("./modules.cjs").Modules} modules @returns {import("./modules.cjs").Host}
 */
function host(test, settings, modules) {
  // Node's hooks work in a thread, which holds its port open while an import waits for it.
  const countPorts = () => process.getActiveResourcesInfo().filter((resource) => resource === "MessagePort").length;
  const idlePorts = countPorts();
  const finishImports = async () => countPorts() > idlePorts;
  return { ...(settings.isEsm ? withImport(test, settings, modules) : withRequire(test)), finishImports, variables: [] };
}

/** As sinon does, it sets the functions of the module itself. @param {import("./modules.cjs").TestFile} test */
function withRequire(test) {
  const stubbed = new WeakSet();
  /** @param {import("./modules.cjs").Mock[]} mocks */
  async function mock(mocks) {
    for (const { inTest, standIns } of mocks) {
      const actual = test.require(inTest);
      for (const [name, standIn] of Object.entries(standIns(actual))) {
        if (!stubbed.has(actual[name]) && Reflect.set(actual, name, standIn)) stubbed.add(standIn);
      }
    }
  }
  return { load: test.require, require: test.require, mock, forget() {} };
}

/**
 * Node keeps an ES module for each address, so a new mark on that loads it anew.
 * @param {import("./modules.cjs").TestFile} test @param {import("./modules.cjs").Settings} settings
 * @param {import("./modules.cjs").Modules} modules
 */
function withImport(test, { mirror, source, mocks }, modules) {
  const address = (/** @type {string} */ file) => pathToFileURL(file).href;
  const data = { project: `${address(mirror)}/`, source: address(modules.whole(source)), mocks };
  register(address(require.resolve("./host-mocha-hooks.mjs")), { data });
  test.global._aqe_mocked = (/** @type {number} */ position, /** @type {any} */ actual) => modules.mocks[position].over(actual);
  let [loads, sourceLoads] = [0, 0];
  return {
    load: (/** @type {string} */ file) => {
      const again = sourceLoads > 0 && address(file) === data.source ? `&again=${sourceLoads}` : "";
      return test.import(`${address(file)}?load=${loads}${again}`);
    },
    require,
    async mock() {},
    forget(/** @type {string | undefined} */ only) {
      [loads, sourceLoads] = only ? [loads, sourceLoads + 1] : [loads + 1, 0];
    },
  };
}

module.exports = { host };
