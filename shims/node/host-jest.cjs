// How the probe loads and mocks modules under jest.
"use strict";

const { resetPartly } = require("./modules.cjs");

/**
 * @param {import("./modules.cjs").TestFile} test @param {import("./modules.cjs").Settings} settings
 * @param {import("./modules.cjs").Modules} modules @returns {import("./modules.cjs").Host}
 */
function host(test, { isEsm }, modules) {
  const jest = test.mocker;
  for (const file of Object.keys(require.cache).filter((file) => file.endsWith("/jest-resolve/build/index.js"))) {
    const resolver = require(file);
    modules.noteFailures((resolver.default ?? resolver).prototype, "resolveModule", (importer, specifier) => [importer, specifier]);
  }
  let hasMocks = false;
  return {
    load: isEsm ? test.import : test.require,
    require: isEsm ? require : test.require,
    async mock(mocks) {
      for (const { inTest, over } of hasMocks ? [] : mocks) {
        const actual = isEsm && (await test.import(inTest));
        if (isEsm) jest.unstable_mockModule(inTest, () => over(actual));
        else jest.doMock(inTest, () => over(jest.requireActual(inTest)));
      }
      hasMocks = true;
    },
    forget: (only) => resetPartly(() => jest.resetModules(), only),
    finishImports: async () => false,
    variables: [],
  };
}

module.exports = { host };
