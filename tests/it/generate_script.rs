//! `aqe test generate` for JavaScript and TypeScript, judged by the real frameworks and compiler.

use aqe::generate::{Check, Form, GenerateOptions, Plan, Rendered, TestFile, TestGenerator, Value, generate_with};
use aqe::{Framework, Index, KGDependencyContext, KGSimilarCodeContext, Project};

use crate::common::{Ran, Sample, assert_has};

fn storefront(manifest: &str) -> Sample {
    let sample = Sample::fixture("storefront").with_node_modules();
    sample.write("package.json", manifest);
    sample
}

/// The code, once every test that was planned has passed and every branch is covered.
#[track_caller]
fn generated(sample: &Sample, arguments: &str) -> String {
    let file = sample.json(&format!("test generate {arguments}"))["files"][0].clone();
    let code = file["code"].as_str().unwrap();
    assert!(
        file["dropped"] == 0 && file["coverage"]["branch"] == 100.0,
        "{code}\n{} {}",
        file["dropped"],
        file["coverage"]
    );
    code.into()
}

#[test]
fn vitest_with_typescript() {
    let sample = Sample::fixture("storefront").with_node_modules();
    sample.write("vite.config.js", "export default { resolve: { alias: { '@': __dirname } } };");
    assert_has(
        &generated(&sample, "src/basket.ts --write"),
        &["vi.mock(\"../src/stock.js\"", "GIFT-WRAP", "has what src/page.ts imports"],
    );
    assert_has(&generated(&sample, "src/stock.ts --write"), &["vi.spyOn(globalThis as any, \"fetch\")"]);
    sample.node_tool("vitest", "run").ok();
    sample.node_tool("tsc", "").ok();
    sample.write("src/basket.ts", sample.read("src/basket.ts").replace("left < 5", "left <= 5"));
    sample.node_tool("vitest", "run").exits(1, "");
}

#[test]
fn jest_with_commonjs() {
    let sample = storefront(r#"{"devDependencies": {"jest": "30"}}"#);
    assert_has(
        &generated(&sample, "lib/release.cjs -o release.test.js"),
        &["jest.mock(\"node:child_process\"", "useFakeTimers", "mkdtempSync"],
    );
    sample.node_tool("jest", "").ok();
}

#[test]
fn jest_with_typescript() {
    let sample = storefront(r#"{"jest": {"preset": "ts-jest", "moduleNameMapper": {"^(\\..*)\\.js$": "$1"}}}"#);
    sample.write(
        "tsconfig.json",
        sample.read("tsconfig.json").replace("esnext", "commonjs").replace("bundler", "node10"),
    );
    assert_has(&generated(&sample, "src/basket.ts --write"), &["jest.mock(\"../src/stock.js\""]);
    sample.node_tool("jest", "").ok();
    sample.node_tool("tsc", "").ok();
}

#[test]
fn jest_and_mocha_with_es_modules() {
    let sample = Sample::of(
        r#"--- package.json
{"type": "module"}
--- git.js
import { execSync } from "node:child_process";
export const branch = () => execSync("git branch --show-current").toString();
--- deploy.js
import { branch } from "./git.js";
let deployments = 0;
export default function deploy() {
  if (branch() !== "main") throw new Error("only main is deployed");
  return ++deployments;
}"#,
    )
    .with_node_modules();
    assert_has(&generated(&sample, "deploy.js -f jest -o deploy.test.js"), &["unstable_mockModule(\"./git.js\""]);
    sample.node_tool("jest", "").ok();
    assert_has(&generated(&sample, "deploy.js -f mocha -o test/deploy.js"), &["esmock(\"../deploy.js\""]);
    sample.node_tool("mocha", "").ok();
}

#[test]
fn mocha_with_commonjs_and_typescript() {
    let sample = storefront(r#"{"type": "module", "devDependencies": {"mocha": "11"}}"#);
    assert_has(
        &generated(&sample, "lib/release.cjs --write"),
        &["sinon.stub(childProcess, \"execSync\")", "sinon.restore()", "node:assert/strict"],
    );
    generated(&sample, "src/stock.ts --write");
    sample.node_tool("mocha", "--import=tsx test/*").ok();
    sample.node_tool("tsc", "").ok();
}

#[test]
fn a_workspace_package_uses_the_built_code_and_types_of_another() {
    let sample = Sample::of(
        r#"--- .gitignore
dist
--- package.json
{"type": "module", "devDependencies": {"vitest": "*"}}
--- packages/units/package.json
{"name": "units", "type": "module", "exports": "./dist/index.js"}
--- packages/units/dist/index.js
export const FACTOR = 3;
--- packages/units/dist/index.d.ts
export declare const FACTOR: number;
export type Unit = "yard" | "foot";
--- packages/units/src/index.test.ts
--- packages/ruler/package.json
{"type": "module"}
--- packages/ruler/src/index.ts
import { FACTOR, type Unit } from "units";
export const feet = (unit: Unit) => (unit.length > 3 && unit > "x" ? FACTOR : 1);"#,
    )
    .with_node_modules();
    sample.write("packages/ruler/node_modules/.keep", "");
    std::os::unix::fs::symlink("../../units", sample.root.join("packages/ruler/node_modules/units")).unwrap();
    let file = sample.json("test generate packages/ruler/src/index.ts")["files"][0].clone();
    assert_eq!(file["path"], "packages/ruler/src/index.test.ts");
    assert_has(file["code"].as_str().unwrap(), &["\"yard\"", "toBe(3)"]);
}

#[test]
fn what_is_missing_is_named_with_its_command() {
    let sample = Sample::of("--- package.json\n{}\n--- pnpm-lock.yaml\n--- a.js\nexports.one = () => 1;");
    sample.aqe("test generate a.js").exits(3, "pnpm add -D vitest");
    sample.aqe("test generate a.js -f jest").exits(3, "pnpm add -D jest");
}

/// Renders only calls of a function on one integer.
struct OneLiners;

impl TestGenerator for OneLiners {
    fn framework(&self) -> Framework {
        Framework::Mocha
    }

    fn render(&self, plan: &Plan, _: &KGDependencyContext, _: &KGSimilarCodeContext) -> TestFile {
        let mut file = TestFile {
            code: "const assert = require('node:assert');\nconst m = require('../sign.js');\n".into(),
            ..TestFile::default()
        };
        for (at, test) in plan.tests.iter().enumerate() {
            let step = test.case.last_step();
            if let (Form::Function, Value::Int(given), [Check::Equals(_, Value::Int(expected))]) =
                (step.form, &step.arguments[0].value, &test.checks[..])
            {
                file.code +=
                    &format!("it('case {at}', () => assert.equal(m.{}({given}), {expected}));\n", step.name.path);
                file.tests.push(Rendered::Test(at));
                file.titles.push(format!("case {at}"));
            }
        }
        file
    }
}

#[test]
fn a_generator_can_be_added_through_the_public_trait() {
    let sample =
        Sample::of("--- package.json\n{}\n--- sign.js\nexports.sign = (n) => (n < 0 ? -1 : 1);").with_node_modules();
    let index = Index::open(Project::discover(&sample.root).unwrap()).unwrap();
    let file = generate_with(&index, "sign.js", &GenerateOptions::default(), &OneLiners).unwrap();
    assert_eq!(file.coverage.branch, 100.0);
    sample.write(&file.path, &file.code);
    assert_has(&sample.node_tool("mocha", "").ok().stdout, &[&format!("{} passing", file.tests)]);
}

#[test]
fn the_temporary_folder_may_lie_in_the_project() {
    let sample = Sample::of(
        "--- package.json\n{}\n--- .gitignore\ntmp\n--- tmp/other\n--- m.js\nconst fs = require('fs'), path = require('path');
exports.save = (name) => {
  for (let above = path.resolve('.'); above !== '/'; above = path.dirname(above)) fs.statSync(above);
  fs.writeFileSync('saved.txt', name);
};",
    )
    .with_node_modules();
    let mut command = sample.aqe_command("test generate m.js -f mocha");
    let code = Ran::from(command.env("TMPDIR", sample.root.join("tmp")).output().unwrap()).ok().stdout;
    assert!(code.contains("saved.txt") && !code.contains("ownPaths"), "{code}");
}

#[test]
fn ts_jest_compiles_decorators_for_the_probe() {
    let sample = Sample::of(
        r#"--- package.json
{"jest": {"preset": "ts-jest"}}
--- tsconfig.json
{"compilerOptions": {"target": "es2016", "module": "commonjs", "strict": true, "experimentalDecorators": true, "types": []}}
--- src/fines.ts
function doubled(_: object, __: string, descriptor: PropertyDescriptor) {
  const plain = descriptor.value;
  descriptor.value = function (...passed: unknown[]) {
    return 2 * plain.apply(this, passed);
  };
}

export class Fines {
  @doubled
  late(days: number): number {
    return days > 14 ? 50 : 4;
  }
}"#,
    )
    .with_node_modules();
    assert_has(&generated(&sample, "src/fines.ts -f jest --write"), &["toBe(100)", "toBe(8)"]);
    sample.node_tool("jest", "").ok();
}

#[test]
fn vitest_gives_the_probe_its_aliases_set_up_and_dom() {
    let sample = Sample::of(
        r##"--- package.json
{"type": "module", "devDependencies": {"vitest": "*"}}
--- vitest.config.js
export default {
  resolve: { alias: { "~": `${import.meta.dirname}/src` } },
  test: { environment: "jsdom", setupFiles: ["./set-up.js"] },
};
--- set-up.js
import "./src/badge.js";
document.title = "Library";
--- src/keys.js
export const API_KEY = "k9d2m4x7q1w8z5r3t6y0";
--- src/badge.css
b { color: red; }
--- src/badge.js
import "./badge.css";
import { API_KEY } from "~/keys.js";
export const badge = (count) => (count > 3 ? `${document.title}: many` : import.meta.env.MODE);
export const signature = () => [...API_KEY].reverse().join("");"##,
    )
    .with_node_modules();
    let code = generated(&sample, "src/badge.js --write");
    assert_has(&code, &["\"Library: many\"", "toBe(\"test\")"]);
    assert!(!code.contains("0y6t3r5z"), "a secret behind an alias is in:\n{code}");
    sample.node_tool("vitest", "run").ok();
}

#[test]
fn a_function_may_import_late_and_a_module_may_have_state() {
    for framework in ["jest", "vitest", "mocha"] {
        let sample = Sample::of(
            r#"--- package.json
{"type": "module"}
--- rates.js
export const RATE = 7;
--- meter.js
let readings = 0;
export async function read(units) {
  const { RATE } = await import("./rates.js");
  return units > 9 ? RATE : ++readings;
}"#,
        )
        .with_node_modules();
        assert_has(&generated(&sample, &format!("meter.js -f {framework} -o test/meter.test.js")), &["7)", "1)"]);
    }
}

#[test]
fn what_keeps_the_framework_from_loading_the_file_is_named() {
    let sample = Sample::of(
        r#"--- package.json
{"jest": {"testMatch": ["**/*.test.js"]}}
--- fine.js
exports.one = () => 1;
--- broken.js
exports.one = () => { return 1 +; };
--- lost.js
exports.one = require("left-pad-that-is-missing");"#,
    )
    .with_node_modules();
    sample
        .aqe("test generate fine.js -f jest -o checks/fine.js")
        .exits(1, "its settings do not take in checks/fine.js");
    sample.aqe("test generate broken.js -f jest").exits(2, "broken.js has a syntax error");
    sample.aqe("test generate lost.js -f jest").exits(1, "Cannot find module 'left-pad-that-is-missing'");
}
