//! Python that a test file may need beside its tests. The probe runs the same text.

use super::imports::Imports;
use super::literal::string;
use super::{Setup, shields};
use crate::generate::api::Type;
use crate::generate::value::Name;

pub struct Helper {
    pub name: String,
    /// `BASE` stands for `base`.
    pub code: String,
    pub base: Option<Name>,
}

const FROZEN_DATETIME: &str = "class FrozenDatetime(BASE):
    @classmethod
    def now(cls, tz=None):
        return cls(2024, 1, 15, 12, 0, tzinfo=tz)

    utcnow = today = now
";
const FROZEN_DATE: &str = "class FrozenDate(BASE):
    @classmethod
    def today(cls):
        return cls(2024, 1, 15)
";
const ASYNC_ITEMS: &str = "async def async_items(items):
    for item in items:
        yield item
";
const DRAINED: &str = "async def drained(items):
    return [item async for item in items]
";

pub fn all(setup: &Setup) -> Vec<Helper> {
    let helper = |name: &str, code: &str, base: Option<&str>| Helper {
        name: name.into(),
        code: code.into(),
        base: base.map(|class| Name::new("datetime", class)),
    };
    let mut helpers = vec![
        helper("FrozenDatetime", FROZEN_DATETIME, Some("datetime")),
        helper("FrozenDate", FROZEN_DATE, Some("date")),
        helper("async_items", ASYNC_ITEMS, None),
        helper("drained", DRAINED, None),
    ];
    helpers.extend(setup.harness.iter().flat_map(|harness| harness.helpers()));
    for class in setup.api.classes.iter().filter(|class| !class.unimplemented.is_empty()) {
        let member = |name: &String| match class.attributes.iter().find(|(known, _)| known == name) {
            Some((_, Type::Str)) => format!("    {name} = {}\n", string(name)),
            Some((_, Type::Callable(result))) => method(name, result),
            Some((_, declared)) if *declared != Type::Any => {
                format!("    {name} = {}\n", plain_value(declared).unwrap_or("None"))
            }
            _ => method(name, &Type::Any),
        };
        let (name, members) = (class.concrete_name().path, class.unimplemented.iter().map(member).collect::<Vec<_>>());
        helpers.push(Helper {
            code: format!("class {name}(BASE):\n{}", members.join("\n")),
            name,
            base: Some(class.name.clone()),
        });
    }
    helpers
}

fn method(name: &str, result: &Type) -> String {
    let body = plain_value(result).map_or("pass".into(), |value| format!("return {value}"));
    format!("    def {name}(self, *args, **kwargs):\n        {body}\n")
}

fn plain_value(declared: &Type) -> Option<&'static str> {
    Some(match declared.options().first()? {
        Type::Bool => "True",
        Type::Int => "3",
        Type::Float => "1.5",
        Type::Str => "\"alpha\"",
        Type::Bytes => "b\"alpha\"",
        Type::List(_) => "[]",
        Type::Row(_) => "()",
        Type::Set(_) => "set()",
        Type::Map(..) => "{}",
        _ => return None,
    })
}

impl Helper {
    pub fn for_probe(&self) -> String {
        let base = self
            .base
            .as_ref()
            .map_or(String::new(), |class| format!("_aqe.ref({}, {})", string(&class.module), string(&class.path)));
        self.code.replacen("BASE", &base, usize::from(self.base.is_some()))
    }
}

pub fn silencer(fixture: &str) -> String {
    format!(
        "@pytest.fixture(name={}, scope=\"session\")\ndef without_{}():\n    \"\"\"These tests do without the project's fixture, which needs the outside world.\"\"\"\n",
        string(fixture),
        crate::words::snake_case(fixture)
    )
}

/// Statements for before the imports. A value of the user's stays, and the tests pin what comes of it.
pub fn required_variables(setup: &Setup, imports: &mut Imports) -> String {
    let line = |(name, value): (&String, &String)| {
        format!("{}({}, {})\n", imports.of("os", "environ.setdefault"), string(name), string(value))
    };
    setup.variables.iter().map(line).collect()
}

/// The test file in whose place the probe runs.
pub fn probe_test(setup: &Setup, runs_cases: bool) -> String {
    let (mut imports, harness) = (Imports::new(), setup.harness.as_deref());
    let load = shields::head(&setup.shields, &mut imports, 0).map_or(String::new(), |head| head + "\n    ");
    let mut fixtures: String = setup.silenced.iter().map(|name| silencer(name)).collect();
    fixtures.extend(harness.map(|harness| harness.probe_fixtures(runs_cases, &mut imports)));
    let mut preamble = required_variables(setup, &mut imports);
    preamble.extend(harness.map(|harness| harness.before_imports(&mut imports)));
    let application = setup.application_fixture().unwrap_or_default();
    format!(
        "import os\nimport aqe_probe\nimport pytest\n{}\naqe_probe.probe.find()\n{preamble}{load}aqe_probe.probe.load()\n{fixtures}\n\
         def test_probe({application}):\n    aqe_probe.probe.serve({application})\n",
        imports.lines(|_| true).join("\n")
    )
}
