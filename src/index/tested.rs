//! Which symbols the tests can get to run, going by the graph alone.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use super::classes::Classes;
use super::hidden_loads::{Names, names_of};
use super::hooks::is_hook_name;
use super::texts::Texts;
use super::ties::{CallKind, Routing};
use super::whole::Whole;
use crate::error::Result;
use crate::graph::{Outline, is_common_method};
use crate::language::{is_named_as_test_helper, is_test_code};
use crate::search::Place;
use crate::syntax::{ImportKind, MODULE, SymbolKind};

const MAX_NAMESAKES: usize = 4;
/// Packages that only tests and their helpers import.
const TEST_TOOLS: [&str; 14] = [
    "pytest",
    "unittest",
    "django.test",
    "rest_framework.test",
    "factory",
    "vitest",
    "@jest",
    "@testing-library",
    "@nestjs/testing",
    "@playwright/test",
    "msw",
    "@mswjs",
    "sinon",
    "supertest",
];

struct Search<'s> {
    whole: &'s Whole<'s>,
    routing: Routing,
    names: Names,
    texts: Texts,
    classes: Classes<'s>,
    /// All that some code of the project calls or names.
    named: FxHashSet<Place>,
}

impl Snapshot<'_> {
    /// The paths of the tests and of what serves them: mocks, factories, stories and set-up.
    pub(crate) fn test_helpers(&self) -> Result<BTreeSet<String>> {
        let is_helper = |(path, outline): &(&str, &Outline)| {
            let uses_test_tool = outline.imports.iter().zip(&outline.resolved).any(|(import, resolved)| {
                let is_tool = |tool: &&str| {
                    import.module.strip_prefix(tool).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
                };
                import.kind == ImportKind::Static && resolved.file().is_none() && TEST_TOOLS.iter().any(is_tool)
            });
            is_test_code(path) || is_named_as_test_helper(path) || uses_test_tool
        };
        Ok(self.paths().zip(self.outlines()?).filter(is_helper).map(|(path, _)| path.into()).collect())
    }

    /// The ids of all that a chain of calls, references and requests leads to from a test.
    pub(crate) fn reached_by_tests(&self) -> Result<BTreeSet<String>> {
        let whole = Whole::load(self)?;
        let ties = whole.places().flat_map(|place| whole.ties_from(place));
        let named =
            ties.filter(|tie| whole.symbol(tie.from).name() != whole.symbol(tie.to).name()).map(|tie| tie.to).collect();
        let search = Search {
            whole: &whole,
            routing: self.routing()?,
            names: names_of(self),
            texts: Texts::read(self.project),
            classes: Classes::of(&whole)?,
            named,
        };
        let imports = self.import_graph(ImportKind::Dynamic)?;
        let mut waiting: Vec<Place> = whole.places().filter(|&place| is_test_code(whole.path(place))).collect();
        let mut ties = waiting.iter().flat_map(|&place| whole.ties_from(place));
        if ties.any(|tie| tie.kind == Some(CallKind::Request)) {
            waiting.extend(whole.places().filter(|&place| search.serves_any_request(place)));
        }
        waiting.extend(search.visited_admin_classes());
        let (mut reached, attributes) = (FxHashSet::default(), whole.unresolved_attributes());
        let mut methods: FxHashMap<&str, Vec<Place>> = FxHashMap::default();
        for method in whole.places().filter(|&place| whole.symbol(place).kind == SymbolKind::Method) {
            methods.entry(whole.symbol(method).name()).or_default().push(method);
        }
        // Where the object is unknown, a rare name is evidence enough.
        methods.retain(|name, named| named.len() <= MAX_NAMESAKES && !is_common_method(name));
        while let Some(place) = waiting.pop() {
            if reached.insert(place) {
                waiting.extend(
                    attributes.get(&place).into_iter().flatten().filter_map(|name| methods.get(name)).flatten(),
                );
                waiting.push((place.0, MODULE));
                waiting.extend(search.run_by(place));
                let imported = imports.0[place.0 as usize].iter().filter(|_| place.1 == MODULE);
                waiting.extend(imported.map(|&file| (file as u32, MODULE)));
            }
        }
        reached.into_iter().map(|place| self.id(place)).collect()
    }
}

impl Search<'_> {
    /// Django's settings with their middleware, and the filters and tags that templates use.
    fn serves_any_request(&self, place: Place) -> bool {
        let (symbol, facts) = (self.whole.symbol(place), &self.whole.facts[place.0 as usize]);
        match symbol.kind {
            SymbolKind::Module => facts.member(MODULE, "INSTALLED_APPS").is_some(),
            SymbolKind::Function => {
                !symbol.decorators.is_empty()
                    && self.texts.template_words.contains(symbol.name())
                    && !self.routing.answers(place)
            }
            _ => false,
        }
    }

    /// Django's admin serves `@admin.register(Order)` under `/admin/shop/order/`, or the name `admin:shop_order_change`.
    fn visited_admin_classes(&self) -> Vec<Place> {
        let whole = self.whole;
        let tests = whole.facts.iter().enumerate().filter(|(file, _)| is_test_code(whole.snapshot.path(*file)));
        let urls = tests
            .flat_map(|(_, facts)| &facts.strings)
            .filter(|text| text.starts_with("/admin/") || text.starts_with("admin:"));
        let visited: FxHashSet<&str> = urls.flat_map(|url| url.split(['/', '_', ':'])).collect();
        let is_visited = |&class: &Place| {
            let facts = &whole.facts[class.0 as usize];
            let registered = whole
                .symbol(class)
                .decorators
                .iter()
                .filter(|&&decorator| facts.last_name(decorator) == Some("register"));
            let mut models = registered.filter_map(|&decorator| facts.last_name(facts.argument(decorator, 0, "")?));
            models.any(|model| visited.contains(model.to_lowercase().as_str()))
        };
        whole.places().filter(is_visited).collect()
    }

    fn run_by(&self, place: Place) -> Vec<Place> {
        let (whole, file) = (self.whole, place.0 as usize);
        // What a script does at its top level is behind `if __name__ == "__main__"`.
        if place.1 == MODULE && whole.facts[file].is_script && !is_test_code(whole.path(place)) {
            return Vec::new();
        }
        let ties =
            whole.ties_from(place).iter().filter(|tie| whole.snapshot.is_followed(tie) && !self.routing.declares(tie));
        let mut found: Vec<Place> = ties.map(|tie| tie.to).collect();
        match whole.symbol(place).kind {
            SymbolKind::Module if !is_test_code(whole.path(place)) => {
                found.extend(whole.named_in_strings(file, &self.names))
            }
            SymbolKind::Class | SymbolKind::Value => {
                // Most methods of a model are the project's own, and those of a view or a form its framework's.
                let is_framework_class = self.classes.calling_bases(place).any(|base| !base.ends_with("Model"));
                let runs_unasked = |&&method: &&Place| {
                    let name = whole.symbol(method).name();
                    is_hook_name(name)
                        || whole.is_registered(method)
                        || self.texts.template_words.contains(name)
                        || (is_framework_class && !self.named.contains(&method))
                };
                found.extend(
                    whole.inner(place).iter().filter(|method| !self.routing.answers(**method)).filter(runs_unasked),
                );
            }
            _ => {}
        }
        found
    }
}
