// Node's hooks for the probe under mocha: a module's mark is handed on to its imports, and the source sees its mocks.

/** @type {{ project: string, source: string, mocks: import("./modules.cjs").Settings["mocks"] }} */
let settings;

/** @param {typeof settings} data */
export function initialize(data) {
  settings = data;
}

/** @type {import("node:module").ResolveHook} */
export async function resolve(specifier, context, next) {
  const found = await next(specifier, context);
  const [importer, query = ""] = (context.parentURL ?? "").split("?");
  const [mark] = /^load=\d+/.exec(query) ?? [];
  const isOwn = found.url.startsWith(settings.project) && !/\/node_modules\/|\?/.test(found.url);
  const url = mark && isOwn ? `${found.url}?${mark}` : found.url;
  const mock = importer === settings.source ? settings.mocks.findIndex((mock) => mock.specifier === specifier) : -1;
  return mock < 0 ? { ...found, url } : { url: mockedModule(url, mock), format: "module" };
}

/** @param {string} url @param {number} position */
function mockedModule(url, position) {
  const names = settings.mocks[position].names.filter((name) => name !== "default");
  const code = `import * as actual from ${JSON.stringify(url)};
    export * from ${JSON.stringify(url)};
    const mocked = _aqe_mocked(${position}, actual);
    export const { ${names.join(", ")} } = mocked;
    export default mocked.default;`;
  return `data:text/javascript,${encodeURIComponent(code)}`;
}
