//! Python that a test file may need beside its tests. The probe runs the same text.

use std::sync::LazyLock;

use regex::Regex;

use super::imports::Imports;
use super::interpreter::Interpreter;
use super::literal::string;
use super::{Setup, shields};
use crate::generate::api::{Api, Type};
use crate::generate::source::Source;
use crate::generate::value::Name;
use crate::paths;
use crate::project::python::{PYTEST_FILES, pytest_option};
use crate::project::{Project, read_text};

pub struct Helper {
    pub name: String,
    /// `BASE` stands for `base`.
    pub code: String,
    pub base: Option<Name>,
}

pub struct Django {
    /// `None` where pytest-django sets it up.
    pub settings: Option<String>,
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
const WEB_REQUEST: &str = "def web_request(method, data=None):
    \"\"\"A request from a user who may do anything.\"\"\"
    from django.contrib.auth import get_user_model

    request = getattr(BASE(), method)(\"/\", data)
    request.user = get_user_model()(pk=1, is_superuser=True)
    request.session = {}
    return request
";
const DRAINED: &str = "async def drained(items):
    return [item async for item in items]
";

pub const DJANGO_DATABASE: &str = r#"@pytest.fixture(autouse=True, scope="module")
def throwaway_database():
    in_memory = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    originals = {alias: connections[alias] for alias in connections}
    throwaway = ConnectionHandler({alias: {**in_memory} for alias in originals})
    for alias in originals:
        connections[alias] = throwaway[alias]
    with override_settings(
        ALLOWED_HOSTS=["*"],
        EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    ):
        for alias in originals:
            call_command("migrate", database=alias, run_syncdb=True, verbosity=0)
        yield
    for alias, original in originals.items():
        connections[alias] = original


@pytest.fixture(autouse=True)
def rolled_back(throwaway_database):
    with ExitStack() as transactions:
        for alias in connections:
            transactions.enter_context(transaction.atomic(alias))
            transactions.callback(transaction.set_rollback, True, alias)
        yield
"#;
pub const DJANGO_NAMES: [(&str, &str); 6] = [
    ("contextlib", "ExitStack"),
    ("django.core.management", "call_command"),
    ("django.db", "connections"),
    ("django.db", "transaction"),
    ("django.db.utils", "ConnectionHandler"),
    ("django.test", "override_settings"),
];

pub fn all(api: &Api) -> Vec<Helper> {
    let helper = |name: &str, code: &str, base: Option<&str>| Helper {
        name: name.into(),
        code: code.into(),
        base: base.map(|it| Name::new("datetime", it)),
    };
    let mut helpers = vec![
        helper("FrozenDatetime", FROZEN_DATETIME, Some("datetime")),
        helper("FrozenDate", FROZEN_DATE, Some("date")),
        helper("async_items", ASYNC_ITEMS, None),
        helper("drained", DRAINED, None),
        Helper { base: Some(Name::new("django.test", "RequestFactory")), ..helper("web_request", WEB_REQUEST, None) },
    ];
    for class in api.classes.iter().filter(|class| !class.unimplemented.is_empty()) {
        let member = |name: &String| match class.attributes.iter().find(|(known, _)| known == name) {
            Some((_, Type::Str)) => format!("    {name} = {}\n", string(name)),
            Some((_, declared)) if !matches!(declared, Type::Callable(_) | Type::Any) => format!("    {name} = None\n"),
            _ => format!("    def {name}(self, *args, **kwargs):\n        pass\n"),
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

impl Helper {
    pub fn for_probe(&self) -> String {
        let base = self
            .base
            .as_ref()
            .map_or(String::new(), |it| format!("_aqe.ref({}, {})", string(&it.module), string(&it.path)));
        self.code.replacen("BASE", &base, usize::from(self.base.is_some()))
    }
}

impl Django {
    /// For a file of a Django site, which cannot be imported before the site is set up.
    pub fn detect(project: &Project, source: &Source, interpreter: &Interpreter) -> Option<Self> {
        static SETTINGS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)["']"#).expect("valid"));
        let has = |package: &str| interpreter.packages.iter().any(|it| it == package);
        let read = |folder: &str, name: &str| read_text(&project.root().join(folder).join(name)).unwrap_or_default();
        let is_set = |folder: &str| {
            let options = |name: &&str, option| pytest_option(name, &read(folder, name), option);
            PYTEST_FILES.iter().any(|name| {
                !options(name, "DJANGO_SETTINGS_MODULE").is_empty()
                    || options(name, "addopts").iter().any(|it| it.starts_with("--ds"))
            })
        };
        if has("pytest_django") && paths::ancestors(&source.path).any(is_set) {
            return Some(Self { settings: None });
        }
        let settings = paths::ancestors(&source.path)
            .find_map(|folder| Some(SETTINGS.captures(&read(folder, "manage.py"))?[1].to_owned()));
        settings.filter(|_| has("django")).map(|settings| Self { settings: Some(settings) })
    }

    pub fn start(&self) -> String {
        self.settings.as_ref().map_or(String::new(), |it| {
            format!("os.environ.setdefault(\"DJANGO_SETTINGS_MODULE\", {})\ndjango.setup()\n", string(it))
        })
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

/// The test file in whose place the probe runs. One that runs no case saves the time to make Django's tables.
pub fn stand_in(setup: &Setup, runs_cases: bool) -> String {
    let mut imports = Imports::new();
    let load = shields::head(&setup.shields, &mut imports, 0).map_or(String::new(), |head| head + "\n    ");
    let mut fixtures: String = setup.silenced.iter().map(|name| silencer(name)).collect();
    let (parameter, argument) = match (&setup.django, &setup.flask) {
        (Some(Django { settings: Some(_) }), _) => {
            fixtures.extend(DJANGO_NAMES.iter().map(|(module, name)| format!("from {module} import {name}\n")));
            fixtures += DJANGO_DATABASE;
            fixtures += if runs_cases { "" } else { "from unittest.mock import Mock as call_command\n" };
            ("", "is_django=True")
        }
        (Some(_), _) => {
            fixtures += if runs_cases { "pytestmark = pytest.mark.django_db\n" } else { "" };
            ("", "is_django=True")
        }
        (None, Some(flask)) => {
            // The probe makes a request for each case by itself.
            fixtures += &flask.fixtures(&[], &mut imports).replace("autouse=True", "");
            ("flask_app", "flask_app")
        }
        (None, None) => ("", ""),
    };
    let variables = required_variables(setup, &mut imports);
    let django = setup.django.as_ref().map_or(String::new(), |it| format!("import django\n{}", it.start()));
    format!(
        "import os\nimport aqe_probe\nimport pytest\n{}\naqe_probe.probe.find()\n{variables}{django}{load}aqe_probe.probe.load()\n{fixtures}\n\
         def test_probe({parameter}):\n    aqe_probe.probe.serve({argument})\n",
        imports.lines(|_| true).join("\n")
    )
}
