//! Patches that stand around an import which would otherwise reach the outside world.

use super::databases;
use super::file::STYLE;
use super::imports::Imports;
use super::literal::string;
use crate::generate::code::{Code, code};
use crate::generate::report::Attempt;
use crate::graph::Effect;

#[derive(Debug, Clone, PartialEq)]
pub struct Shield {
    pub target: String,
    /// Whether the call fails, as one does without a network. Otherwise it does nothing.
    pub is_refused: bool,
}

impl Shield {
    /// Those that may stop it, the best first.
    pub fn against(attempt: &Attempt) -> impl Iterator<Item = Self> {
        attempt.patches.iter().flatten().map(|target| Self {
            target: target.clone(),
            is_refused: attempt.effect == Effect::Network && !target.starts_with("sql"),
        })
    }

    fn spell(&self, imports: &mut Imports) -> Code {
        let setting = match databases::in_memory(&self.target, imports) {
            Some(database) => Some(code!["return_value=", database]),
            // A logger would stumble over a mock among its handlers.
            None if self.target.starts_with("logging.") && self.target.ends_with("Handler") => {
                Some(format!("return_value={}()", imports.of("logging", "NullHandler")).into())
            }
            None => self.is_refused.then(|| "side_effect=PermissionError".into()),
        };
        Code::call(imports.of("unittest.mock", "patch"), [string(&self.target).into()].into_iter().chain(setting))
    }
}

/// The head of a `with` statement at this margin. `None` if there is nothing to patch.
pub fn head(shields: &[Shield], imports: &mut Imports, margin: usize) -> Option<String> {
    let patches: Vec<Code> = shields.iter().flat_map(|shield| [", ".into(), shield.spell(imports)]).skip(1).collect();
    (!patches.is_empty()).then(|| code!["with ", Code::Row(patches), ":"].lay_out(margin, &STYLE))
}

/// The statements before and after the shielded imports that keep these modules from other tests, and the fixture
/// that gives them to the file's own.
pub fn keep_apart(modules: &[String], imports: &mut Imports) -> [String; 3] {
    let (loaded, fixture) = (imports.of("sys", "modules"), imports.of("pytest", "fixture"));
    let names = Code::List("{", modules.iter().map(|name| string(name).into()).collect(), "}");
    let before = code!["NOT_LOADED = ", names, format!(" - set({loaded})")].lay_out(0, &STYLE);
    let after = format!(
        r#"# Other tests import these anew, as they would without this file.
OWN_MODULES = {{name: {loaded}.pop(name) for name in NOT_LOADED & set({loaded})}}
for package, _, last in (name.rpartition(".") for name in OWN_MODULES):
    if package in {loaded}:
        delattr({loaded}[package], last)"#
    );
    let giving = format!(
        r#"@{fixture}(autouse=True, scope="module")
def own_modules():
    with pytest.MonkeyPatch.context() as patched:
        for name, module in OWN_MODULES.items():
            package, _, last = name.rpartition(".")
            patched.setitem({loaded}, name, module)
            if package and package not in OWN_MODULES:
                patched.setattr({loaded}[package], last, module, raising=False)
        yield
"#
    );
    [before, after, giving]
}
