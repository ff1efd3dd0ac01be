//! How the scripts of a `package.json` start test frameworks.

use std::ops::Range;

use globset::GlobBuilder;
use serde_json::Value as Json;

use super::shell::{self, Word};
use super::{Framework, Project};
use crate::paths;

/// The scripts that may run the tests. The first that starts a framework counts for it.
const ENTRIES: [&str; 5] = ["test", "test:unit", "test:e2e", "e2e", "tests"];
/// Commands that change the shell for those after them.
const BUILTINS: [&str; 6] = ["export", "unset", "cd", ".", "set", "ulimit"];
/// Programs that run the command which follows them.
const WRAPPERS: [&str; 14] = [
    "env",
    "cross-env",
    "dotenv",
    "dotenvx",
    "env-cmd",
    "doppler",
    "infisical",
    "op",
    "xvfb-run",
    "time",
    "timeout",
    "nice",
    "nyc",
    "c8",
];
/// Programs that are given the path of a framework's script.
const INTERPRETERS: [&str; 4] = ["node", "ts-node", "tsx", "babel-node"];
const MANAGERS: [&str; 4] = ["npm", "yarn", "pnpm", "bun"];
/// Programs that judge the code and prepare nothing. So does any with `lint` in its name, or with `--noEmit`.
const CHECKERS: [&str; 12] = [
    "prettier",
    "biome",
    "standard",
    "semistandard",
    "xo",
    "jshint",
    "flow",
    "tsd",
    "knip",
    "cspell",
    "oxfmt",
    "svelte-check",
];
/// Programs that start jest, with settings of their own making, when they are told to `test`.
const JEST_STARTERS: [&str; 3] = ["react-scripts", "react-app-rewired", "craco"];

/// One start of a framework, as in `export A=1 && cross-env B=2 nyc --all node --flag bin/mocha --exit`.
#[derive(Debug, Clone, PartialEq)]
pub struct Invocation {
    pub framework: Framework,
    /// The name of the script that holds it.
    pub script: String,
    /// Lines of shell that the script runs before it, such as a build.
    pub preparations: Vec<String>,
    /// Such as `export A=1`.
    pub set_up: Vec<Vec<Word>>,
    /// Such as `cross-env B=2`.
    pub wrapper: Vec<Word>,
    /// Such as `nyc --all`.
    pub meter: Vec<Word>,
    /// Such as `node --flag`.
    pub interpreter: Vec<Word>,
    /// The name of the program that the script calls, which may be one that wraps the framework.
    pub program: String,
    pub arguments: Vec<Word>,
}

#[derive(Debug, Default)]
pub struct TestScript {
    pub invocations: Vec<Invocation>,
    /// The commands of `npm test` that neither start a framework nor prepare for one, such as a linter.
    pub other_commands: Vec<String>,
}

impl Project {
    pub(crate) fn test_script(&self, folder: &str) -> TestScript {
        TestScript::of(&self.manifest(folder)["scripts"])
    }
}

impl TestScript {
    fn of(scripts: &Json) -> Self {
        let mut found = Self::default();
        for entry in ENTRIES {
            let mut reader = Reader { scripts, open: Vec::new(), preparations: Vec::new(), found: Self::default() };
            reader.script(entry, Context::default());
            let Self { mut invocations, other_commands } = reader.found;
            invocations.retain(|new| found.invocations.iter().all(|known| known.framework != new.framework));
            found.invocations.extend(invocations);
            found.other_commands.extend(other_commands.into_iter().filter(|_| entry == "test"));
        }
        found
    }
}

/// What a script gets from the command that runs it.
#[derive(Clone, Default)]
struct Context {
    set_up: Vec<Vec<Word>>,
    before: Vec<Word>,
    after: Vec<Word>,
    /// Whether it runs beside other commands, and so may be a server that never ends.
    is_concurrent: bool,
}

struct Reader<'a> {
    scripts: &'a Json,
    /// The scripts that are being read, since they may run each other in a circle.
    open: Vec<String>,
    preparations: Vec<String>,
    found: TestScript,
}

impl Reader<'_> {
    fn script(&mut self, name: &str, mut context: Context) {
        let Some(line) = self.scripts[name].as_str().filter(|_| !self.open.iter().any(|running| running == name))
        else {
            return;
        };
        self.open.push(name.into());
        self.script(&format!("pre{name}"), Context { after: Vec::new(), ..context.clone() });
        let mut commands = shell::commands(line);
        // As with `npm run NAME -- ARG`, only the last command gets the arguments.
        if let Some(last) = commands.last_mut() {
            last.written = format!("{} {}", last.written, shell::line(&context.after)).trim_end().into();
            last.words.append(&mut context.after);
        }
        for command in commands {
            let words = without_package_runner(self.scripts, command.words.clone());
            let here = Context { is_concurrent: context.is_concurrent || !command.stands_alone, ..context.clone() };
            if BUILTINS.contains(&words[0].text.as_str()) || words.iter().all(Word::is_assignment) {
                context.set_up.push(words);
            } else if !self.command(name, &here, &words) {
                self.other_command(&here, &command);
            }
        }
        self.script(&format!("post{name}"), context);
        self.open.pop();
    }

    fn other_command(&mut self, context: &Context, command: &shell::Command) {
        let checks = |word: &Word| {
            let name = program_name(word);
            CHECKERS.contains(&name) || name.contains("lint") || word.text == "--noEmit"
        };
        let is_check = command.words.iter().any(checks) || self.open.iter().any(|name| name.contains("lint"));
        if !is_check && !context.is_concurrent {
            let own = format!("{} {}", shell::line(&context.before), command.written).trim_start().to_owned();
            self.preparations.push(
                context.set_up.iter().map(|step| shell::line(step)).chain([own]).collect::<Vec<_>>().join(" && "),
            );
        }
        self.found.other_commands.push(command.written.clone());
    }

    /// Whether the command is one that aqe takes over.
    fn command(&mut self, script: &str, context: &Context, words: &[Word]) -> bool {
        let Some(first) = words.iter().position(|word| !word.is_assignment()) else { return false };
        if self.add_floors(&words[first..]) {
            return true;
        }
        let name = program_name(&words[first]);
        let wraps = WRAPPERS.contains(&name) || INTERPRETERS.contains(&name) || name.ends_with(".sh");
        for at in first..if wraps { words.len() } else { first + 1 } {
            // Behind a wrapper, an assignment is no longer the shell's to read.
            let needs_env = first > 0 && !context.before.iter().all(Word::is_assignment);
            let before = [&context.before[..], &Vec::from_iter(needs_env.then(|| Word::literal("env"))), &words[..at]];
            if let Some(framework) = framework_of(&words[at..]) {
                let start = invocation(framework, script, context, before.concat(), &words[at..]);
                self.found.other_commands.retain(|other| !self.preparations.iter().any(|line| line.ends_with(other)));
                self.found.invocations.push(Invocation { preparations: self.preparations.clone(), ..start });
                return true;
            }
            if let Some((names, after)) = scripts_run_by(self.scripts, &words[at..]) {
                let runs_side_by_side = |word: &Word| {
                    matches!(program_name(word), "run-p" | "-p" | "--parallel") || word.text.starts_with('/')
                };
                let is_concurrent =
                    context.is_concurrent || (names.len() > 1 && words[at..].iter().any(runs_side_by_side));
                let inner = Context { set_up: context.set_up.clone(), before: before.concat(), after, is_concurrent };
                names.iter().for_each(|name| self.script(name, inner.clone()));
                return true;
            }
        }
        false
    }

    /// A later `nyc check-coverage --lines 90` becomes part of the run that it judges.
    fn add_floors(&mut self, words: &[Word]) -> bool {
        let [tool, command, floors @ ..] = words else { return false };
        let is_measured_by_it =
            |invocation: &&mut Invocation| invocation.meter.first().is_some_and(|own| own.text == tool.text);
        let measured = self.found.invocations.last_mut().filter(is_measured_by_it);
        let Some(measured) = measured.filter(|_| matches!(command.text.as_str(), "check-coverage" | "report")) else {
            return false;
        };
        measured.meter.extend((command.text == "check-coverage").then(|| Word::literal("--check-coverage")));
        measured.meter.extend_from_slice(floors);
        true
    }
}

fn invocation(
    framework: Framework,
    script: &str,
    context: &Context,
    mut before: Vec<Word>,
    call: &[Word],
) -> Invocation {
    let mut split_off = |names: &[&str]| {
        let at = before.iter().position(|word| !word.is_assignment() && names.contains(&program_name(word)));
        at.map_or(Vec::new(), |at| before.split_off(at))
    };
    let (interpreter, mut meter) = (split_off(&INTERPRETERS), split_off(&["nyc", "c8"]));
    // What stands between the meter and the framework sets variables, which it can do as well before the meter.
    let inner = meter.iter().position(|word| WRAPPERS[..5].contains(&program_name(word)));
    before.extend(inner.map_or(Vec::new(), |at| meter.split_off(at)));
    meter.retain(|word| word.text != "--");
    let program = program_name(&call[0]);
    Invocation {
        framework,
        script: script.into(),
        preparations: Vec::new(),
        set_up: context.set_up.clone(),
        wrapper: before,
        meter,
        interpreter,
        program: program.into(),
        arguments: call[1 + usize::from(JEST_STARTERS.contains(&program))..].into(),
    }
}

fn program_name(word: &Word) -> &str {
    let name = paths::file_name(&word.text);
    [".js", ".mjs", ".cjs"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

fn framework_of(call: &[Word]) -> Option<Framework> {
    match (program_name(&call[0]), call.get(1).map_or("", |word| word.text.as_str())) {
        ("jest", _) => Some(Framework::Jest),
        (starter, "test") if JEST_STARTERS.contains(&starter) => Some(Framework::Jest),
        ("vitest", command) if !matches!(command, "bench" | "list" | "init") => Some(Framework::Vitest),
        ("mocha" | "_mocha" | "ts-mocha", _) => Some(Framework::Mocha),
        ("playwright", "test") => Some(Framework::Playwright),
        ("cypress", "run") => Some(Framework::Cypress),
        _ => None,
    }
}

/// Drops `npx`, `pnpm exec` and their like, since the package's programs are on the path anyway.
fn without_package_runner(scripts: &Json, mut words: Vec<Word>) -> Vec<Word> {
    let text = |at: usize| words.get(at).map_or("", |word| word.text.as_str());
    let is_program =
        |at: usize| at < words.len() && scripts.get(text(at)).is_none() && framework_of(&words[at..]).is_some();
    let runner = |at: usize| -> Option<Range<usize>> {
        let length = match (text(at), text(at + 1)) {
            ("npx" | "bunx" | "pnpx", _) => 1,
            (manager, _) if !MANAGERS.contains(&manager) => return None,
            (_, "exec") => 2,
            (_, "run") if is_program(at + 2) => 2,
            (_, "node" | "nyc" | "c8") if scripts.get(text(at + 1)).is_none() => 1,
            _ if is_program(at + 1) => 1,
            _ => return None,
        };
        Some(at..(at + length..words.len()).find(|&next| !text(next).starts_with('-'))?)
    };
    if let Some(range) = (0..words.len()).find_map(runner) {
        words.drain(range);
    }
    words
}

/// The scripts of the same package that a command runs, and the arguments that it gives them.
fn scripts_run_by(scripts: &Json, call: &[Word]) -> Option<(Vec<String>, Vec<Word>)> {
    let all = || scripts.as_object().into_iter().flatten().map(|(name, _)| name.clone());
    let (program, rest) = (program_name(&call[0]), &call[1..]);
    if matches!(program, "run-s" | "run-p" | "npm-run-all" | "npm-run-all2") {
        let glob = |word: &Word| GlobBuilder::new(&word.text.replace(':', "/")).literal_separator(true).build().ok();
        let globs = rest.iter().filter_map(glob).map(|compiled| compiled.compile_matcher());
        let names = globs.flat_map(|glob| all().filter(move |name| glob.is_match(name.replace(':', "/"))));
        return Some((names.collect(), Vec::new()));
    }
    if !MANAGERS.contains(&program) && (program, rest.first()?.text.as_str()) != ("node", "--run") {
        return None;
    }
    let is_filler =
        |word: &Word| matches!(word.text.as_str(), "run" | "run-script" | "--run" | "-s" | "--silent" | "-q");
    let (name, after) = rest[rest.iter().position(|word| !is_filler(word))?..].split_first()?;
    let dashes = after.iter().position(|word| word.text == "--");
    let (own_flags, passed) = match dashes {
        Some(at) => (&after[..at], &after[at + 1..]),
        None if program == "npm" => (after, &[][..]),
        None => (&[][..], after),
    };
    if own_flags.iter().any(|flag| {
        flag.text.starts_with("-w") || flag.text.starts_with("--workspace") || flag.text.starts_with("--prefix")
    }) {
        return None;
    }
    let pattern = name.text.strip_prefix('/').and_then(|rest| regex::Regex::new(rest.strip_suffix('/')?).ok());
    let names: Vec<String> = all()
        .filter(|script| pattern.as_ref().map_or(*script == name.text, |pattern| pattern.is_match(script)))
        .collect();
    (!names.is_empty()).then(|| (names, passed.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each start as `set-up | wrapper | meter | interpreter | program arguments`, and then the other commands.
    #[track_caller]
    fn check(scripts: Json, expected: &[&str]) {
        let found = TestScript::of(&scripts);
        let shown = |invocation: &Invocation| {
            let parts = [&invocation.set_up.concat(), &invocation.wrapper, &invocation.meter, &invocation.interpreter]
                .map(|part| shell::line(part));
            format!("{}|{} {}", parts.join("|"), invocation.program, shell::line(&invocation.arguments))
                .trim()
                .to_owned()
        };
        assert_eq!(found.invocations.iter().map(shown).chain(found.other_commands).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn keeps_variables_wrappers_and_flags() {
        check(
            json!({"test": "export A=1 && B='x y' cross-env C=2 npx --no jest -i"}),
            &["export A=1|B='x y' cross-env C=2|||jest -i"],
        );
        check(json!({"test": "node --expose-gc node_modules/jest/bin/jest.js"}), &["|||node --expose-gc|jest"]);
        check(json!({"test": "react-scripts test --env=node"}), &["||||react-scripts --env=node"]);
    }

    #[test]
    fn follows_other_scripts() {
        check(
            json!({"test": "npm run lint && A=1 npm run -s unit -- --bail", "lint": "eslint jest", "unit": "mocha x"}),
            &["|A=1|||mocha x --bail", "eslint jest"],
        );
        check(json!({"test": "run-s test:*", "test:a": "yarn jest", "test:a:b": "mocha"}), &["||||jest"]);
        check(
            json!({"test": "pnpm run \"/^test:/\"", "test:spec": "vitest run", "test:types": "tsc"}),
            &["||||vitest run", "tsc"],
        );
        check(json!({"test": "yarn jest", "jest": "yarn test"}), &[]);
        check(
            json!({"test": "npm test --workspaces", "test:unit": "vitest"}),
            &["||||vitest", "npm test --workspaces"],
        );
    }

    #[test]
    fn what_comes_before_a_start_prepares_for_it_unless_it_only_checks_or_may_not_end() {
        let scripts = json!({
            "pretest": "eslint . && tsc --noEmit && A=1 npm run build",
            "build": "cd lib && tsc > log",
            "test": "node server.js & vitest run && size-limit",
        });
        let found = TestScript::of(&scripts);
        assert_eq!(found.invocations[0].preparations, ["cd lib && A=1 tsc > log"]);
        assert_eq!(found.other_commands, ["eslint .", "tsc --noEmit", "node server.js", "size-limit"]);
    }

    #[test]
    fn joins_a_coverage_tool_with_its_later_check() {
        let scripts =
            json!({"test": "nyc --all npm run unit", "unit": "A=1 mocha", "posttest": "nyc check-coverage --lines 90"});
        check(scripts, &["|'env' A=1|nyc --all '--check-coverage' --lines 90||mocha"]);
    }
}
