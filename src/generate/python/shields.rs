//! Patches that stand around an import which would otherwise reach the outside world.

use super::databases;
use super::file::STYLE;
use super::imports::Imports;
use super::literal::string;
use crate::generate::code::{Code, code};
use crate::generate::wire::Attempt;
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
    let patches: Vec<Code> = shields.iter().flat_map(|it| [", ".into(), it.spell(imports)]).skip(1).collect();
    (!patches.is_empty()).then(|| code!["with ", Code::Row(patches), ":"].lay_out(margin, &STYLE))
}
