//! The fixture that keeps each test apart from the user's data, from the machine and from other tests.

use std::collections::BTreeSet;

use super::file::STYLE;
use super::holders::{Holder, Kind};
use super::imports::Imports;
use super::literal::{Plain, Speller, keyword, string};
use super::{Setup, databases, restorers};
use crate::generate::code::{Code, Namer, code};
use crate::generate::plan::Needs;
use crate::generate::report::Reset;

/// The body of a fixture.
pub struct Fixture {
    lines: Vec<String>,
    /// Open while the test runs.
    pub contexts: Vec<Code>,
    pub afterwards: Vec<String>,
    namer: Namer,
}

/// The fixture for tests with these needs, if they have any.
pub fn for_tests(setup: &Setup, needs: &Needs, imports: &mut Imports) -> Option<String> {
    let mut fixture = Fixture::new(imports);
    fixture.isolate_environment(needs, imports);
    fixture.pin(setup, &needs.pins, imports);
    fixture.reset_globals(needs, imports);
    let own_caches = setup.api.caches.iter().map(|name| format!("{}:{name}", setup.module));
    for cache in own_caches.chain(needs.caches.iter().cloned()).collect::<BTreeSet<_>>() {
        let clear = cache.split_once(':').map(|(module, name)| imports.of(module, name) + ".cache_clear()");
        fixture.line(clear.clone()?.into());
        fixture.afterwards.extend(clear);
    }
    let own_states = [needs.random.then_some("random"), setup.sets_locale.then_some("locale")].into_iter().flatten();
    for state in needs.process_state.iter().map(String::as_str).chain(own_states).collect::<BTreeSet<_>>() {
        restorers::restore(state, &mut fixture, imports);
    }
    if needs.random {
        fixture.line("random.seed(0)".into());
    }
    if setup.sets_locale {
        fixture.line("locale.setlocale(locale.LC_ALL, \"C\")".into());
    }
    let body = Some(fixture.body(false)).filter(|body| !body.is_empty())?;
    let used = ["request", "tmp_path", "monkeypatch"]
        .into_iter()
        .chain(setup.application_fixture())
        .filter(|name| uses(&body, name));
    Some(format!(
        "@{}(autouse=True)\ndef isolated({}):\n    \"\"\"Keeps each test apart from the machine and from the others.\"\"\"\n{body}",
        imports.of("pytest", "fixture"),
        used.collect::<Vec<_>>().join(", ")
    ))
}

/// A module with the generator `pinned`, which sets all that any test may need.
pub fn for_probe(setup: &Setup) -> String {
    let mut imports = Imports::new();
    let mut body = String::new();
    // The first pass finds the imported names, which the second pass's variables must avoid.
    for _ in 0..2 {
        let mut fixture = Fixture::new(&imports);
        fixture.pin(setup, &setup.holders.pinned_keys().into_iter().collect(), &mut imports);
        body = fixture.body(true);
    }
    format!("{}\ndef pinned(monkeypatch):\n{body}", imports.lines(|_| true).join("\n"))
}

fn uses(body: &str, name: &str) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    body.split(|c| !is_name(c)).any(|word| word == name)
}

impl Fixture {
    fn new(imports: &Imports) -> Self {
        Self { lines: Vec::new(), contexts: Vec::new(), afterwards: Vec::new(), namer: imports.namer.clone() }
    }

    pub fn line(&mut self, code: Code) {
        let line = code.lay_out(4, &STYLE);
        // A variable may be both pinned and reset.
        if !line.starts_with("    monkeypatch.") || !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    /// One in the block that the last line opens.
    pub fn inner_line(&mut self, code: Code) {
        self.lines.push(code.lay_out(8, &STYLE));
    }

    pub fn variable(&mut self, wish: &str) -> String {
        self.namer.pick(&[wish.into()], "_")
    }

    /// Calls the function after the test, with what the arguments were before it.
    pub fn finally(&mut self, function: String, arguments: &str, imports: &mut Imports) {
        let call = Code::call(imports.of("functools", "partial"), [function.into(), arguments.into()]);
        self.line(Code::call("request.addfinalizer", [call]));
    }

    fn isolate_environment(&mut self, needs: &Needs, imports: &mut Imports) {
        if needs.whole_environment {
            let (patch, environ) = (imports.of("unittest.mock", "patch"), imports.of("os", "environ"));
            self.line(format!("for name in list({environ}):").into());
            self.inner_line("monkeypatch.delenv(name)".into());
            // What the code adds to the environment must go again, which `monkeypatch` does not see to.
            self.contexts.push(Code::call(format!("{patch}.dict"), [environ.into()]));
        } else if !needs.variables.is_empty() {
            let names = Code::List("[", needs.variables.iter().map(|name| string(name).into()).collect(), "]");
            self.line(code!["for name in ", names, ":"]);
            self.inner_line("monkeypatch.delenv(name, raising=False)".into());
        }
        if needs.folder {
            self.line("monkeypatch.chdir(tmp_path)".into());
            self.line("monkeypatch.setenv(\"HOME\", str(tmp_path))".into());
        }
        if needs.temporary {
            self.line("monkeypatch.setattr(\"tempfile.tempdir\", str(tmp_path))".into());
        }
    }

    fn pin(&mut self, setup: &Setup, keys: &BTreeSet<String>, imports: &mut Imports) {
        let all: Vec<&Holder> = setup.holders.pinned().collect();
        let wanted: Vec<&Holder> = all.iter().copied().filter(|holder| keys.contains(&holder.key)).collect();
        let mut settings = Vec::new();
        for holder in &wanted {
            let value = match holder.kind {
                Kind::Data => Plain(imports).value(&holder.value),
                Kind::Parser => {
                    let parser = self.variable("parser");
                    self.line(format!("{parser} = {}()", imports.of("configparser", "ConfigParser")).into());
                    self.line(Code::call(format!("{parser}.read_dict"), [Plain(imports).value(&holder.value)]));
                    parser.into()
                }
                Kind::Mock => Code::call(imports.of("unittest.mock", "MagicMock"), []),
                Kind::Handlers => "[]".into(),
                _ => continue,
            };
            match holder.as_setting() {
                Some(name) => settings.push(keyword(name, value)),
                None => self.line(holder.setting(value, imports)),
            }
        }
        if !settings.is_empty() {
            self.contexts.push(Code::call(imports.of("django.test", "override_settings"), settings));
        }
        databases::pin(&wanted, &all, self, imports);
    }

    fn reset_globals(&mut self, needs: &Needs, imports: &mut Imports) {
        let mut resets: Vec<(&String, &Reset)> = needs.globals.iter().collect();
        resets.sort_by_key(|(_, reset)| matches!(reset, Reset::Share(_)));
        for (variable, reset) in resets {
            let (owner, name) = owner_and_name(variable, imports);
            let (read, quoted) = (format!("{owner}.{name}"), string(name));
            let value = match reset {
                Reset::Set(value) => Plain(imports).value(value),
                Reset::Keep => read.into(),
                Reset::Copy => Code::call(imports.of("copy", "copy"), [read.into()]),
                Reset::CopyDeeply => Code::call(imports.of("copy", "deepcopy"), [read.into()]),
                Reset::Share(other) => {
                    let (owner, name) = owner_and_name(other, imports);
                    format!("{owner}.{name}").into()
                }
                Reset::Declare => {
                    let arguments = [&owner, &quoted, &format!("getattr({owner}, {quoted}, None)"), "raising=False"];
                    self.line(Code::call("monkeypatch.setattr", arguments.map(Code::from)));
                    continue;
                }
                Reset::Remove => {
                    // Once it has been set, `monkeypatch` knows how it was, even if that is absent.
                    self.line(format!("monkeypatch.setitem(vars({owner}), {quoted}, None)").into());
                    self.line(format!("del vars({owner})[{quoted}]").into());
                    continue;
                }
            };
            self.line(Code::call("monkeypatch.setattr", [owner.into(), quoted.into(), value]));
        }
    }

    fn body(mut self, must_yield: bool) -> String {
        if must_yield || !self.contexts.is_empty() || !self.afterwards.is_empty() {
            let margin = 4 + 4 * self.contexts.len();
            for (context, margin) in self.contexts.into_iter().zip((4..).step_by(4)) {
                self.lines.push(code!["with ", context, ":"].lay_out(margin, &STYLE));
            }
            self.lines.push(Code::from("yield").lay_out(margin, &STYLE));
        }
        let afterwards = self.afterwards.iter().map(|line| format!("    {line}"));
        self.lines.into_iter().chain(afterwards).map(|line| line + "\n").collect()
    }
}

/// Splits `module:Class.name`.
fn owner_and_name<'v>(variable: &'v str, imports: &mut Imports) -> (String, &'v str) {
    let (module, path) = variable.split_once(':').unwrap_or_default();
    let module = imports.module(module);
    path.split_once('.').map_or((module.clone(), path), |(class, name)| (format!("{module}.{class}"), name))
}
