//! Where pytest gets the arguments of a test from.

use super::Lowering;
use super::expressions::string_value;
use crate::syntax::facts::*;
use crate::syntax::tree::Node;

impl Lowering {
    /// The value of a test's parameter: a column of a `parametrize` table, or else a fixture.
    pub(super) fn test_argument(&mut self, test: SymbolId, name: StrId, line: u32) -> Expr {
        let facts = &self.out.facts;
        let symbol = facts.symbol(test);
        let mut marks = symbol.decorators.iter().chain(&facts.symbol(symbol.parent).decorators);
        let Some((table, column)) = marks.find_map(|&mark| column_of(facts, mark, facts.str(name))) else {
            let fixture = self.fixture(name, line);
            return self.out.facts.expr(fixture).clone();
        };
        let Some(column) = column else { return Expr::Element(table) };
        let row = self.out.add(Expr::Element(table));
        let cell = self.out.nth(row, column);
        self.out.facts.expr(cell).clone()
    }

    /// `@pytest.mark.usefixtures("db")`.
    pub(super) fn used_fixtures(&mut self, mark: ExprId, line: u32) {
        let facts = &self.out.facts;
        if let Some((_, names)) = facts.call(mark).filter(|_| facts.last_name(mark) == Some("usefixtures")) {
            let names: Vec<ExprId> = names.iter().map(|name| name.value).collect();
            names.into_iter().for_each(|name| _ = self.ask_for_fixture(name, line));
        }
    }

    pub(super) fn ask_for_fixture(&mut self, name: ExprId, line: u32) -> Option<ExprId> {
        let Expr::Str(name) = *self.out.facts.expr(name) else { return None };
        Some(self.fixture(name, line))
    }

    fn fixture(&mut self, name: StrId, line: u32) -> ExprId {
        let decorated_class = self.out.subject.filter(|&id| self.out.facts.symbol(id).kind == SymbolKind::Class);
        let fixture = self.out.add(Expr::Fixture(name, decorated_class.or(self.enclosing_class()).unwrap_or(MODULE)));
        self.out.note(fixture, Role::Value, || line)
    }

    /// pytest imports these modules, and offers their fixtures as if they stood here.
    pub(super) fn pytest_plugins(&mut self, plugins: Node) {
        for module in plugins.descendants().filter_map(string_value) {
            let index = self.out.import(&module, None, ImportKind::Dynamic);
            let plugin = self.out.add(Expr::Module(index));
            self.out.facts.star_imports.push(plugin);
        }
    }
}

/// The table of a `parametrize` mark that gives `name`, and the name's column if there are several.
fn column_of(facts: &FileFacts, mark: ExprId, name: &str) -> Option<(ExprId, Option<usize>)> {
    if facts.last_name(mark) != Some("parametrize") || facts.keyword_argument(mark, "indirect").is_some() {
        return None;
    }
    let written = facts.argument(mark, 0, "argnames")?;
    let (names, has_rows): (Vec<&str>, bool) = match facts.expr(written) {
        Expr::List(names) | Expr::Tuple(names) => (names.iter().filter_map(|&name| facts.text(name)).collect(), true),
        _ => facts.text(written).map(|names| (names.split(',').map(str::trim).collect(), names.contains(',')))?,
    };
    let column = names.iter().position(|known| *known == name)?;
    Some((facts.argument(mark, 1, "argvalues")?, has_rows.then_some(column)))
}
