//! The hooks that keep each test apart from the user's data, from the machine and from other tests.

use super::file::{Module, STYLE};
use super::literal::string;
use crate::generate::code::{Code, code};
use crate::generate::report::Mode;
use crate::generate::value::Value;
use crate::paths;
use crate::project::Framework;

const NOW: &str = "new Date(\"2024-01-15T12:00:00Z\")";
const WAIT_FOR_FILES: &str = "// The code leaves file calls running, and they must end while the folder is ours.
  do await new Promise((resolve) => setImmediate(resolve));
  while (process.getActiveResourcesInfo().some((it) => /^(FS|Close)Req/.test(it)));";

impl Module<'_> {
    pub fn isolate(&mut self) {
        let (setup, needs) = (self.setup, self.needs.clone());
        let typed = |name: &str| if setup.is_typescript { format!(": {name}") } else { String::new() };
        if needs.pending_files {
            self.after_each.push(WAIT_FOR_FILES.into());
        }
        self.isolate_environment();
        let plan = self.plan;
        let patches = || plan.tests.iter().flat_map(|test| &test.case.patches);
        let changed: std::collections::BTreeSet<&str> = patches()
            .filter(|(_, value)| matches!(value, Value::Text(_)))
            .filter_map(|(target, _)| target.strip_prefix("#process."))
            .collect();
        for name in changed {
            let real = crate::words::camel_case(&format!("real {name}"));
            self.declarations.push(format!("const {real} = process.{name};"));
            self.after_each.push(format!("Object.defineProperty(process, \"{name}\", {{ value: {real} }});"));
        }
        if needs.clock {
            let mocker = setup.mocker(&mut self.imports);
            let options = match setup.framework {
                Framework::Jest => "doNotFake: [\"nextTick\", \"queueMicrotask\", \"setImmediate\"]",
                _ => "toFake: [\"Date\", \"setTimeout\", \"clearTimeout\", \"setInterval\", \"clearInterval\"]",
            };
            let is_driven = setup.is_mocha()
                && self.plan.tests.iter().any(|test| {
                    test.modes.concat().contains(&Mode::Timers)
                        || test.case.steps.iter().any(|step| step.name.module.is_empty())
                });
            self.declarations.extend(is_driven.then(|| format!("let clock{};", typed("sinon.SinonFakeTimers"))));
            let kept = if is_driven { "clock = " } else { "" };
            self.before_each.push(match setup.is_jest_before([28, 0]) {
                true => format!("{mocker}.useFakeTimers(\"modern\");\n  {mocker}.setSystemTime({NOW}.getTime());"),
                false => format!("{kept}{mocker}.useFakeTimers({{\n    now: {NOW},\n    {options},\n  }});"),
            });
            self.after_each.extend((!setup.is_mocha()).then(|| format!("{mocker}.useRealTimers();")));
        }
        if needs.random {
            let mocker = setup.mocker(&mut self.imports);
            self.before_each.push(if setup.is_mocha() {
                format!("{mocker}.stub(Math, \"random\").returns(0.5);")
            } else {
                format!("{mocker}.spyOn(Math, \"random\").mockReturnValue(0.5);")
            });
        }
        if needs.random || patches().next().is_some() || (needs.clock && setup.is_mocha()) {
            let mocker = setup.mocker(&mut self.imports);
            let resets: &[&str] = if setup.is_mocha() { &["restore"] } else { &["resetAllMocks", "restoreAllMocks"] };
            self.after_each.extend(resets.iter().map(|reset| format!("{mocker}.{reset}();")));
        }
        let has_spies = patches().any(|(target, _)| !target.starts_with('#') && !setup.replaced.contains(target));
        let is_forgetting = setup.is_mocha() && !setup.is_esm && !needs.reloaded.is_empty();
        if !needs.moved_calls.is_empty() || !needs.process_state.is_empty() || is_forgetting {
            self.declarations.push(format!("const undo{} = [];", typed("(() => unknown)[]")));
            self.after_each.push("for (const step of undo.splice(0).reverse()) step();".into());
        }
        if (has_spies || !needs.moved_calls.is_empty()) && setup.syncs_builtins() {
            self.after_each.push(format!("{}();", self.imports.of("node:module", "syncBuiltinESMExports")));
        }
        if needs.folder {
            let [fs, os, path] = ["node:fs", "node:os", "node:path"].map(|module| self.imports.whole(module));
            self.declarations
                .extend(["const realFolder = process.cwd();".into(), format!("let folder{};", typed("string"))]);
            self.before_each.extend([
                format!("folder = {fs}.realpathSync({fs}.mkdtempSync({path}.join({os}.tmpdir(), \"test-\")));"),
                "process.env.HOME = folder;\n  process.chdir(folder);".into(),
            ]);
            self.after_each.extend([
                "process.chdir(realFolder);".into(),
                format!("{fs}.rmSync(folder, {{ recursive: true, force: true }});"),
            ]);
        }
        self.move_paths();
        self.hide_absent_modules();
        needs.process_state.iter().for_each(|state| self.keep_process_state(state));
    }

    fn isolate_environment(&mut self) {
        let needs = &self.needs;
        if !needs.folder && needs.variables.is_empty() && !needs.whole_environment {
            return;
        }
        self.declarations.push("const realEnvironment = process.env;".into());
        self.after_each.push("process.env = realEnvironment;".into());
        let is_kept = |name: &str| name == "NODE_ENV" && self.setup.loading.variables.contains(name);
        if needs.whole_environment {
            self.before_each.push("process.env = {};".into());
        } else {
            self.before_each.push("process.env = { ...realEnvironment };".into());
            let removed = needs.variables.iter().filter(|name| !is_kept(name));
            self.before_each.extend(removed.map(|name| format!("delete process.env[{}];", string(name))));
        }
        self.before_each.extend(is_kept("NODE_ENV").then(|| "process.env.NODE_ENV = \"test\";".into()));
    }

    /// Sends the calls on paths that the code builds from its own place, or from the home folder, to the test's.
    fn move_paths(&mut self) {
        let calls = self.needs.moved_calls.clone();
        for (module, name) in calls.iter().filter_map(|call| call.split_once('#')) {
            let module = self.imports.whole(&format!("node:{module}"));
            let (owner, name) = name
                .split_once('.')
                .map_or((module.clone(), name), |(inner, name)| (format!("{module}.{inner}"), name));
            if matches!(name, "homedir" | "tmpdir") {
                let keep = self.keep(&owner, &string(name));
                self.before_each.extend([keep, format!("{owner}.{name} = () => folder;")]);
            } else {
                self.before_each.push(format!("redirect({owner}, {});", string(name)));
            }
        }
        if !self.needs.moved_paths.is_empty() {
            self.define_redirect();
        }
        for file in self.setup.copies.iter().map(|file| string(file)) {
            let [fs, path] = ["node:fs", "node:path"].map(|module| self.imports.whole(module));
            let first_redirect = self.before_each.iter().position(|line| line.starts_with("redirect("));
            let copy = format!("{fs}.cpSync({path}.join(project, {file}), {file});");
            self.before_each.insert(first_redirect.unwrap_or(self.before_each.len()), copy);
        }
        if !calls.is_empty() && self.setup.syncs_builtins() {
            self.before_each.push(format!("{}();", self.imports.of("node:module", "syncBuiltinESMExports")));
        }
    }

    /// jest has its own way, among the mocks.
    fn hide_absent_modules(&mut self) {
        if self.setup.absent.is_empty() || !self.setup.is_mocha() {
            return;
        }
        let owner = format!("{}.prototype", self.imports.of("node:module", "Module"));
        let names =
            Code::List("[", self.setup.absent.iter().map(|(_, specifier)| string(specifier).into()).collect(), "]")
                .flat();
        let (keep, typed) = (self.keep(&owner, "\"require\""), if self.setup.is_typescript { ": any" } else { "" });
        self.before_each.push(format!(
            "// The code loads these if they are there, and they may hold your own settings.
  const realRequire = {owner}.require;
  {keep}
  {owner}.require = function (name{typed}) {{
    if (!{names}.includes(name)) return realRequire.call(this, name);
    throw Object.assign(new Error(\"absent\"), {{ code: \"MODULE_NOT_FOUND\" }});
  }};"
        ));
    }

    fn define_redirect(&mut self) {
        let (path, from_url) = (self.imports.whole("node:path"), self.imports.of("node:url", "fileURLToPath"));
        let up = string(&vec![".."; paths::ancestors(&self.plan.test_path).count() - 1].join("/"));
        let here =
            if self.setup.is_esm { format!("{path}.dirname({from_url}(import.meta.url))") } else { "__dirname".into() };
        let moved = Code::List("[", self.needs.moved_paths.iter().map(|path| string(path).into()).collect(), "]");
        self.declarations.push(format!("const project = {path}.resolve({here}, {up});"));
        self.declarations.push(code!["const ownPaths = ", moved, ";"].lay_out(0, &STYLE));
        let typed = |text: &'static str| if self.setup.is_typescript { text } else { "" };
        let (any, text, list) = (typed(": any"), typed(": string"), typed(": any[]"));
        let keep = self.keep("owner", "name");
        self.functions.push(format!(
            r#"// The code looks for these paths of yours. Each test has its own instead.
function moved(given{any}) {{
  const file = given?.protocol === "file:" ? {from_url}(given.href) : given;
  if (typeof file !== "string" || undo.length === 0) return given;
  const whole = {path}.resolve(file);
  if (whole.startsWith(folder)) return given;
  for (const own of ownPaths) {{
    const rest = {path}.relative({path}.resolve(project, own), whole);
    if (rest.split({path}.sep)[0] !== "..") return {path}.join(folder, own, rest);
  }}
  return given;
}}

function redirect(owner{any}, name{text}) {{
  const real = owner[name];
  {keep}
  owner[name] = (...args{list}) => real(...args.map(moved));
}}"#
        ));
    }

    /// The statement that has a property put back after the test.
    pub fn keep(&mut self, owner: &str, key: &str) -> String {
        let (any, text) = if self.setup.is_typescript { (": any", ": string") } else { ("", "") };
        let function = format!(
            "function keep(owner{any}, name{text}) {{
  const real = Object.getOwnPropertyDescriptor(owner, name);
  undo.push(() =>
    real ? Object.defineProperty(owner, name, real) : delete owner[name],
  );
}}"
        );
        self.functions.extend((!self.functions.contains(&function)).then_some(function));
        format!("keep({owner}, {key});")
    }

    /// `process.cjs` finds these changes.
    fn keep_process_state(&mut self, state: &str) {
        let lines = match state.split_once(':').unwrap_or((state, "")) {
            ("umask", _) => "const umask = process.umask(0o022);\n  undo.push(() => process.umask(umask));".into(),
            ("exit code", _) => {
                "const { exitCode } = process;\n  undo.push(() => (process.exitCode = exitCode));".into()
            }
            ("listeners", event) => {
                let (known, event) = (
                    self.imports.namer.clone().pick(&[crate::words::camel_case(&format!("on {event}"))], ""),
                    string(event),
                );
                let emitter = if self.setup.is_typescript { "(process as any)" } else { "process" };
                format!(
                    "const {known} = {emitter}.listeners({event});
  undo.push(() => {{
    for (const listener of {emitter}.listeners({event})) {{
      if (!{known}.includes(listener)) {emitter}.off({event}, listener);
    }}
  }});"
                )
            }
            ("max listeners", _) => {
                let events = self.imports.whole("node:events");
                format!(
                    "const {{ defaultMaxListeners }} = {events};\n  undo.push(() => ({events}.defaultMaxListeners = defaultMaxListeners));"
                )
            }
            (owner, key) => {
                let in_module = owner
                    .split_once('#')
                    .map(|(module, name)| format!("{}.{name}", self.imports.whole(&format!("node:{module}"))));
                self.keep(in_module.as_deref().unwrap_or(owner), &string(key))
            }
        };
        self.before_each.push(lines);
    }
}
