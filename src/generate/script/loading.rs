//! Loads the project's modules in a hook, where they have state, see mocks, or look at the world as they load.

use std::collections::{BTreeMap, BTreeSet};

use super::file::{Module, STYLE};
use super::imports::Imports;
use super::literal::string;
use super::mocks::ModuleMocks;
use crate::generate::code::{Code, code};
use crate::project::Framework;

/// Node keeps an ES module for each address, so a new mark on that loads it anew. This hands the mark on to its imports.
const PASS_ON_MARK: &str = r#"// Each test loads the project's modules anew, under a mark that imports hand on.
REGISTER(
  "data:text/javascript," +
    encodeURIComponent(`export async function resolve(name, context, next) {
      const found = await next(name, context);
      const mark = context.parentURL?.match(/[?]load=\\d+$/)?.[0] ?? "";
      const isOwn = name.startsWith(".") && !found.url.includes("?");
      return isOwn ? { ...found, url: found.url + mark } : found;
    }`),
);"#;

impl Module<'_> {
    /// Takes such modules out of the imports. Gives the statements that load them once, after the mocks.
    pub fn load_late(&mut self, mocks: &ModuleMocks) -> Vec<String> {
        let (setup, source) = (self.setup, self.imports.specifier(&self.plan.source));
        if !self.needs.reloaded.is_empty() {
            self.load_when_all_is_arranged(&source, mocks);
            return Vec::new();
        }
        let (has_mocks, is_jest) = (!mocks.mocked.is_empty(), setup.framework == Framework::Jest);
        // Resetting jest's modules would part the test's mocks from those that the module sees.
        let each_time = match setup.is_mocha() {
            true => setup.reloads || has_mocks,
            false => setup.reloads && (!has_mocks || !is_jest || setup.is_esm),
        };
        let mut first = mocks.before_each.clone();
        let mut once = Vec::new();
        if each_time && self.imports.taken.contains_key(&source) {
            first.extend(match (setup.is_mocha(), setup.is_esm) {
                (true, true) => None,
                (true, false) => Some(format!("delete require.cache[require.resolve({})];", string(&source))),
                (false, _) => Some(format!("{}.resetModules();", setup.mocker(&mut self.imports))),
            });
            first.extend(self.assignments(&source, mocks.esmock.as_deref()));
        } else if has_mocks && is_jest && setup.is_esm {
            let (names, load) = (self.imports.taken.remove(&source).unwrap_or_default(), self.load(&source, None));
            let declare = |pattern| code!["const ", pattern, format!(" = {load};")].lay_out(0, &STYLE);
            once.extend(Imports::patterns(&names, Some("default"), ": ").into_iter().map(declare));
        }
        self.before_each.splice(0..0, first);
        once
    }

    /// What the modules read as they load is then the test's own folder, variables and clock.
    fn load_when_all_is_arranged(&mut self, source: &str, mocks: &ModuleMocks) {
        let (setup, stale) = (self.setup, self.stale_modules());
        match (setup.is_mocha(), setup.is_esm) {
            (false, _) => self.before_each.push(format!("{}.resetModules();", setup.mocker(&mut self.imports))),
            (true, false) => {
                let names = Code::List(
                    "[",
                    stale.iter().map(|path| string(&self.imports.specifier(path)).into()).collect(),
                    "]",
                );
                let keep = self.keep("require.cache", "require.resolve(name)");
                let head = code!["for (const name of ", names, ") {"].lay_out(2, &STYLE);
                self.before_each.push(format!(
                    "{}\n    {keep}\n    delete require.cache[require.resolve(name)];\n  }}",
                    head.trim_start()
                ));
            }
            (true, true) if stale.len() > 1 => {
                self.functions.push(PASS_ON_MARK.replace("REGISTER", &self.imports.of("node:module", "register")));
            }
            (true, true) => {}
        }
        // The test must see the same classes and mocks as the module does.
        let is_reset = |specifier: &&String| match specifier.starts_with('.') {
            true => !(setup.is_mocha() && setup.is_esm && stale.len() == 1),
            false => setup.framework == Framework::Jest && mocks.mocked.contains(specifier),
        };
        let others: Vec<String> =
            self.imports.taken.keys().filter(is_reset).filter(|key| *key != source).cloned().collect();
        let mut lines: Vec<String> = others.iter().flat_map(|specifier| self.assignments(specifier, None)).collect();
        lines.extend(mocks.before_each.clone());
        lines.extend(self.assignments(source, mocks.esmock.as_deref()));
        // One mark serves all imports of a test.
        let mut is_counted = false;
        for line in lines.iter_mut().filter(|line| line.contains("++loads")) {
            if std::mem::replace(&mut is_counted, true) {
                *line = line.replace("++loads", "loads");
            }
        }
        self.before_each.extend(lines);
    }

    /// Those that have looked at the world, and all through which the source imports them.
    fn stale_modules(&self) -> BTreeSet<String> {
        let mut stale = self.needs.reloaded.clone();
        stale.insert(self.plan.source.clone());
        loop {
            let is_new = |(path, imports): &(&String, &Vec<String>)| {
                !stale.contains(*path) && imports.iter().any(|import| stale.contains(import))
            };
            let Some((importer, _)) = self.setup.graph.iter().find(is_new) else { return stale };
            stale.insert(importer.clone());
        }
    }

    /// The statements of a hook that load a module into the variables that the tests use.
    fn assignments(&mut self, specifier: &str, esmock: Option<&str>) -> Vec<String> {
        let (setup, names): (_, BTreeMap<_, _>) =
            (self.setup, self.imports.taken.remove(specifier).unwrap_or_default());
        let is_whole = if specifier == self.imports.specifier(&self.plan.source) {
            setup.main_is_whole
        } else {
            !setup.has_imports
        };
        let default_key = (setup.is_esm || !is_whole).then_some("default");
        for (name, local) in &names {
            let member = if name.is_empty() { "default" } else { name };
            let typed = if setup.is_typescript {
                format!(": typeof import({}).{member}", string(specifier))
            } else {
                String::new()
            };
            self.declarations.push(format!("let {local}{typed};"));
        }
        let load = self.load(specifier, esmock);
        let assign = |pattern: Code| match pattern {
            Code::Atom(_) => code![pattern, format!(" = {load};")],
            _ => code!["(", pattern, format!(" = {load});")],
        };
        let patterns = Imports::patterns(&names, default_key, ": ").into_iter();
        patterns.map(|pattern| assign(pattern).lay_out(2, &STYLE).trim_start().into()).collect()
    }

    /// The expression that loads a module.
    fn load(&mut self, specifier: &str, esmock: Option<&str>) -> String {
        let (quoted, counter) = (string(specifier), "let loads = 0;".to_owned());
        match (esmock, self.setup.is_mocha(), self.setup.is_esm) {
            (Some(replaced), ..) => format!("await esmock({quoted}, {replaced})"),
            (None, true, true) => {
                self.declarations.extend((!self.declarations.contains(&counter)).then_some(counter));
                format!("await import({quoted} + `?load=${{++loads}}`)")
            }
            (None, false, true) => format!("await import({quoted})"),
            (None, _, false) => format!("require({quoted})"),
        }
    }
}
