//! Modules that are mocked for a whole test file, in each framework's own way.

use std::collections::{BTreeMap, BTreeSet};

use super::Setup;
use super::imports::{Imports, WHOLE};
use super::literal::string;
use crate::generate::plan::Plan;
use crate::project::Framework;

/// The lines that a file needs for its mocked modules.
#[derive(Default)]
pub struct ModuleMocks {
    /// Before the module under test is loaded.
    pub top: Vec<String>,
    pub before_each: Vec<String>,
    /// esmock's second argument, where it loads the module.
    pub esmock: Option<String>,
    /// The specifiers whose imports must come after `top`.
    pub mocked: Vec<String>,
}

impl Setup {
    /// Whether named imports of Node's own modules must be told about a spy.
    pub(super) fn syncs_builtins(&self) -> bool {
        self.is_esm && self.framework != Framework::Jest
    }

    /// What a test calls the mock behind a replaced target.
    pub(super) fn replacement(&self, imports: &mut Imports, target: &str) -> String {
        let (specifier, name) = target.split_once('#').unwrap_or_default();
        let specifier = imports.like_the_source(specifier);
        if self.is_mocha() || (self.framework == Framework::Jest && self.is_esm) {
            // These make the mock themselves. The specifier only keeps its name apart.
            let wish = if name == "default" {
                crate::words::camel_case(crate::paths::file_name(&specifier))
            } else {
                name.into()
            };
            return imports.of(&format!("\0{specifier}"), &wish);
        }
        let local = if name == "default" { imports.whole(&specifier) } else { imports.of(&specifier, name) };
        match (self.is_typescript, self.framework) {
            (false, _) => local,
            _ if self.is_jest_before([27, 4]) => format!("({local} as any)"),
            (true, Framework::Jest) => format!("jest.mocked({local} as (...args: any[]) => any)"),
            _ => format!("vi.mocked({local} as (...args: any[]) => any)"),
        }
    }

    pub(super) fn module_mocks(&self, imports: &mut Imports, plan: &Plan) -> ModuleMocks {
        let used: BTreeSet<&String> =
            plan.tests.iter().flat_map(|test| &test.case.patches).map(|(target, _)| target).collect();
        let mut by_module: BTreeMap<String, Vec<(&str, &str)>> = BTreeMap::new();
        for target in self.replaced.iter().filter(|candidate| used.contains(candidate)) {
            let (specifier, name) = target.split_once('#').unwrap_or_default();
            by_module.entry(imports.like_the_source(specifier)).or_default().push((name, target));
        }
        let (mut mocks, mut for_esmock) = (ModuleMocks::default(), Vec::new());
        for (specifier, names) in &by_module {
            let (quoted, fresh) = (string(specifier), self.new_mock(imports));
            let is_own = self.is_mocha() || (self.framework == Framework::Jest && self.is_esm);
            let locals: Vec<String> = names
                .iter()
                .map(|(_, target)| if is_own { self.replacement(imports, target) } else { fresh.clone() })
                .collect();
            let entries: Vec<String> = names
                .iter()
                .zip(&locals)
                .map(|((name, _), local)| if name == local { local.clone() } else { format!("{name}: {local}") })
                .collect();
            let (entries, is_library) = (entries.join(", "), !specifier.starts_with('.'));
            let with_default = is_library && names.iter().all(|(name, _)| *name != "default");
            let returned = if with_default { "{ ...mocked, default: mocked }" } else { "mocked" };
            let object = if self.is_typescript { "<object>" } else { "" };
            match self.framework {
                Framework::Vitest => mocks.top.push(format!("vi.mock({quoted}, async (original) => {{\n  const mocked = {{ ...(await original{object}()), {entries} }};\n  return {returned};\n}});")),
                Framework::Jest if self.is_esm => {
                    let actual = imports.namer.pick(&["actual".into()], "");
                    mocks.top.extend(locals.iter().map(|local| format!("const {local} = {fresh};")));
                    mocks.top.push(format!("const {actual} = await import({quoted});\njest.unstable_mockModule({quoted}, () => {{\n  const mocked = {{ ...{actual}, {entries} }};\n  return {returned};\n}});"));
                }
                Framework::Jest => {
                    let flag = if self.has_imports && !with_default { "\n  __esModule: true," } else { "" };
                    mocks.top.push(format!("jest.mock({quoted}, () => ({{\n  ...jest.requireActual{object}({quoted}),{flag}\n  {entries},\n}}));"));
                }
                _ => {
                    let typed = if self.is_typescript { ": sinon.SinonStub" } else { "" };
                    mocks.top.extend(locals.iter().map(|local| format!("let {local}{typed};")));
                    for ((name, _), local) in names.iter().zip(&locals) {
                        let stub = if self.is_esm { fresh.clone() } else { format!("sinon.stub({}, {})", imports.whole(specifier), string(name)) };
                        mocks.before_each.push(format!("{local} = {stub};"));
                    }
                    for_esmock.extend(self.is_esm.then(|| format!("    {quoted}: {{ {entries} }},\n")));
                }
            }
            mocks.mocked.push(specifier.clone());
        }
        for (path, _) in self.absent.iter().filter(|_| self.framework == Framework::Jest && !self.is_esm) {
            let (jest, quoted) = (self.mocker(imports), string(&imports.specifier(path)));
            mocks.top.push(format!(
                "// The code loads this if it is there, and it may hold your own settings.
{jest}.mock(
  {quoted},
  () => {{
    throw Object.assign(new Error(\"absent\"), {{ code: \"MODULE_NOT_FOUND\" }});
  }},
  {{ virtual: true }},
);"
            ));
        }
        if !for_esmock.is_empty() {
            imports.tool("esmock", WHOLE, "esmock");
            mocks.esmock = Some(format!("{{\n{}  }}", for_esmock.concat()));
        }
        mocks
    }
}
