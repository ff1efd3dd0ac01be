//! What pytest passes for a parameter: the result of the nearest fixture of that name.

use super::{Inference, Reach, Value, Values};
use crate::graph::layout::FileId;
use crate::graph::link_view::Sym;
use crate::paths;
use crate::syntax::MODULE;

/// How many subclasses of a class of tests are asked for their own fixtures.
const MAX_HEIRS: usize = 8;

impl<'a> Inference<'a> {
    /// `scope` is the class that asks, or its module.
    pub(super) fn fixture(&mut self, scope: Sym, name: &'a str) -> Values<'a> {
        if let Some(class) = self.class_under_test.filter(|_| scope.id != MODULE) {
            return self.fixture_result(class, name);
        }
        let heirs = if scope.id == MODULE { [].into() } else { self.descendants(scope) };
        let has_relatives = scope.id != MODULE && (!heirs.is_empty() || self.lineage(scope).classes.len() > 1);
        if !has_relatives {
            return self.fixture_result(scope, name);
        }
        // An inherited test or fixture gets the fixtures of the class that it runs in, so no answer is shared.
        let in_class = |&class: &Sym| {
            let unknown = vec![None; self.home_exprs.len()];
            let (memo, exprs) = (std::mem::take(&mut self.memo), std::mem::replace(&mut self.home_exprs, unknown));
            self.class_under_test = Some(class);
            let given = self.fixture_result(class, name);
            (self.memo, self.home_exprs, self.class_under_test) = (memo, exprs, None);
            given
        };
        [scope].iter().chain(heirs.iter().take(MAX_HEIRS)).map(in_class).collect()
    }

    /// Nearest first: in the class, its file, and each `conftest.py` above that.
    pub fn fixtures_named(&mut self, scope: Sym, name: &'a str) -> Vec<Sym> {
        let conftests =
            paths::ancestors(self.reader.layout.path(scope.file)).map(|folder| paths::join(folder, "conftest.py"));
        let providers: Vec<FileId> =
            std::iter::once(scope.file).chain(conftests.filter_map(|path| self.reader.file(&path))).collect();
        let own = if scope.id == MODULE { Values::default() } else { self.member(scope, Reach::Exact, name) };
        let offered: Values =
            [own].into_iter().chain(providers.into_iter().map(|provider| self.export(provider, name))).collect();
        let as_fixture = |value: &Value| match *value {
            Value::Function(function, _) => self.reader.symbol(function).traits.fixture.then_some(function),
            _ => None,
        };
        offered.iter().filter_map(as_fixture).collect()
    }

    fn fixture_result(&mut self, scope: Sym, name: &'a str) -> Values<'a> {
        for fixture in self.fixtures_named(scope, name) {
            let returned = self.returns(fixture);
            let is_generator = self.reader.symbol(fixture).traits.generator;
            let given: Values =
                if is_generator { returned.iter().map(|yielded| self.element(yielded)).collect() } else { returned };
            // A fixture may ask for the one that it overrides, and then finds itself empty.
            if !given.clone().known().is_empty() {
                return given;
            }
        }
        Value::Unknown.into()
    }
}
