// Runs in a copy of fixtures/shop, against the binary that its argument names.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp"], env: process.env }));
  // From here on the client checks each answer against its tool's output schema.
  const { tools } = await client.listTools();
  for (const tool of tools) {
    assert.ok(tool.outputSchema && "readOnlyHint" in tool.annotations, tool.name);
    assert.ok(Object.values(tool.inputSchema.properties).every((parameter) => parameter.description), tool.name);
  }
  const unused = new Set(tools.map((tool) => tool.name));
  const ask = (name, values, options) => (unused.delete(name), client.callTool({ name, arguments: values }, undefined, options));
  const call = async (...passed) => {
    const answer = await ask(...passed);
    assert.ok(!answer.isError, answer.content[0].text);
    assert.ok(Buffer.byteLength(answer.content[0].text) < 25000);
    return answer.structuredContent;
  };
  const ids = async (...passed) => (await call(...passed)).results.map((it) => it.id);

  assert.equal((await call("code_index", {})).dimensions, 768);
  assert.equal((await ids("code_search", { query: "cost of delivery" }))[0], "shop/cart.py::shipping");
  assert.equal((await ids("code_similar", { symbol: "parse_price" }))[0], "shop/money.py::format_price");
  assert.deepEqual((await call("code_deps", { path: "shop/cart.py" })).importedBy, ["shop/receipts.py"]);
  assert.deepEqual(await ids("code_callees", { symbol: "convert" }), ["shop/rates.py::fetch_rate"]);
  fs.writeFileSync("shop/new.py", "from shop.receipts import gift_cart\ngift_cart()\n");
  assert.deepEqual(await ids("code_callers", { symbol: "gift_cart" }), ["shop/new.py"]);
  assert.deepEqual((await call("code_impact", { path: "shop/money.py" })).tests, ["tests/test_money.py"]);
  assert.deepEqual((await call("code_context", { path: "shop/cart.py" })).dependencies.effects.convert, ["network"]);
  assert.equal((await call("code_context", { symbol: "convert" })).symbol.mocks[0].target, "shop/rates.py::fetch_rate");
  fs.writeFileSync("web.py", "from flask import Flask\napp = Flask(__name__)\n@app.get('/')\ndef home(): pass\ndef _spare(): pass\n");
  assert.deepEqual(await ids("code_routes", {}), ["web.py::home"]);
  assert.deepEqual(await ids("code_unused", { path: "web.py" }), ["web.py::_spare"]);
  assert.ok((await ids("test_gaps", {})).includes("shop/cart.py::convert"));

  let reports = 0;
  const { files } = await call("test_generate", { path: "shop/cart.py", write: true }, { onprogress: () => reports++ });
  assert.ok(reports > 0);
  assert.equal((await call("test_verify", { path: files[0].path, target: "shop/cart.py" })).coverage.branch, 100);
  assert.equal((await call("test_verify", { path: files[0].path, target: "shipping" })).source, "shop/cart.py::shipping");
  fs.writeFileSync("tests/test_wrong.py", "def test_wrong(): assert 0\n");
  const ran = await call("test_run", {});
  assert.deepEqual([ran.numPassedTests, ran.tests.map((test) => test.name)], [files[0].tests + 2, ["test_wrong"]]);
  assert.ok((await call("test_run", { dry_run: true })).unit > 0);

  await assert.rejects(ask("code_missing", {}), { code: -32602 });
  assert.match((await ask("code_context", { path: "../outside.py" })).content[0].text, /outside the project/);
  assert.match((await ask("test_generate", { path: "shop/cart.py", no_sandbox: true })).content[0].text, /unknown field/);

  fs.writeFileSync("shop/big.py", Array.from({ length: 3000 }, (_, at) => `def f${at}(): shipping(1)\n`).join("") + "from shop.cart import shipping\n");
  assert.equal((await call("code_callers", { symbol: "shipping" })).truncated, true);

  fs.writeFileSync("tests/test_slow.py", "import os, time\ndef test_slow():\n    open('pid', 'w').write(str(os.getpid()))\n    time.sleep(25)\n    open('finished', 'w')\n");
  const cancel = new AbortController();
  const running = ask("test_run", { path: "tests/test_slow.py" }, { signal: cancel.signal });
  const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
  while (!fs.existsSync("pid") || !fs.readFileSync("pid", "utf8")) await pause();
  cancel.abort();
  await assert.rejects(running);
  while (fs.existsSync(`/proc/${fs.readFileSync("pid", "utf8")}`)) await pause();
  assert.ok(!fs.existsSync("finished"));

  assert.deepEqual([...unused], []);
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
