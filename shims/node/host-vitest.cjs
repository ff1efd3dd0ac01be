// How the probe loads and mocks modules under vitest.
"use strict";

const { resetPartly } = require("./modules.cjs");

/** @param {import("./modules.cjs").TestFile} test @returns {import("./modules.cjs").Host} */
function host(test) {
  const vi = test.mocker;
  return {
    load: test.import,
    require,
    async mock(mocks) {
      for (const { inTest, over } of mocks) vi.mockFromHere(inTest, async (/** @type {() => any} */ original) => over(await original()));
    },
    forget: (only) => resetPartly(vi.resetModules, only),
    finishImports: () => vi.dynamicImportSettled().then(() => false),
    // Those of `import.meta.env`.
    variables: ["MODE", "DEV", "PROD", "SSR", "BASE_URL"],
  };
}

module.exports = { host };
