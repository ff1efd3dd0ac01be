//! Django: sets the site up over a throwaway database, and offers saved models and requests as inputs.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Fixtures, Harness, Surveyed};
use crate::generate::api::{Api, Class, Function, Param, Passing, Role, Type};
use crate::generate::python::helpers::Helper;
use crate::generate::python::imports::Imports;
use crate::generate::python::literal::string;
use crate::generate::value::{Name, Value};
use crate::paths;
use crate::project::python::{PYTEST_FILES, pytest_option};
use crate::project::read_text;
use crate::shims::shims;

/// `BASE` stands for [`Helper::base`], under whatever name the test file imports it.
const WEB_REQUEST: &str = "def web_request(method, data=None):
    \"\"\"A request from a user who may do anything.\"\"\"
    from django.contrib.auth import get_user_model

    request = getattr(BASE(), method)(\"/\", data)
    request.user = get_user_model()(pk=1, is_superuser=True)
    request.session = {}
    return request
";
const DATABASE: &str = r#"@pytest.fixture(autouse=True, scope="module")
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
const DATABASE_IMPORTS: [(&str, &str); 6] = [
    ("contextlib", "ExitStack"),
    ("django.core.management", "call_command"),
    ("django.db", "connections"),
    ("django.db", "transaction"),
    ("django.db.utils", "ConnectionHandler"),
    ("django.test", "override_settings"),
];

struct Django {
    /// `None` where pytest-django sets it up.
    settings: Option<String>,
}

/// For a file of a Django site, which cannot be imported before the site is set up.
pub fn detect(&Surveyed { project, source, interpreter, .. }: &Surveyed) -> Option<Box<dyn Harness>> {
    static SETTINGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)["']"#).expect("valid"));
    let read = |folder: &str, name: &str| read_text(&project.root().join(folder).join(name)).unwrap_or_default();
    let is_set = |folder: &str| {
        let options = |name: &&str, option| pytest_option(name, &read(folder, name), option);
        PYTEST_FILES.iter().any(|name| {
            !options(name, "DJANGO_SETTINGS_MODULE").is_empty()
                || options(name, "addopts").iter().any(|option| option.starts_with("--ds"))
        })
    };
    if paths::ancestors(&source.path).any(is_set) && interpreter.has("pytest_django") {
        return Some(Box::new(Django { settings: None }));
    }
    let settings = paths::ancestors(&source.path)
        .find_map(|folder| Some(SETTINGS.captures(&read(folder, "manage.py"))?[1].to_owned()));
    Some(Box::new(Django { settings: Some(settings.filter(|_| interpreter.has("django"))?) }))
}

impl Harness for Django {
    fn shim(&self) -> (&'static str, &'static str) {
        shims!("python": "aqe_django.py")[0]
    }

    fn before_imports(&self, imports: &mut Imports) -> String {
        self.settings.as_ref().map_or(String::new(), |settings| {
            let (set_default, set_up) = (imports.of("os", "environ.setdefault"), imports.of("django", "setup"));
            format!("{set_default}(\"DJANGO_SETTINGS_MODULE\", {})\n{set_up}()\n", string(settings))
        })
    }

    fn early_packages(&self) -> &'static [&'static str] {
        &["django"]
    }

    fn fixtures(&self, _: &[&str], imports: &mut Imports) -> Fixtures {
        if self.settings.is_none() {
            let mark = format!("pytestmark = {}\n", imports.of("pytest", "mark.django_db"));
            return Fixtures { mark: Some(mark), definitions: None };
        }
        // The text is fixed, so its names are only declared here.
        let tools = [("pytest", "fixture"), ("os", "environ"), ("django", "setup")];
        DATABASE_IMPORTS.iter().chain(&tools).for_each(|(module, name)| drop(imports.of(module, name)));
        Fixtures { mark: None, definitions: Some(DATABASE.into()) }
    }

    fn probe_fixtures(&self, runs_cases: bool, _: &mut Imports) -> String {
        if self.settings.is_none() {
            return if runs_cases { "pytestmark = pytest.mark.django_db\n" } else { "" }.into();
        }
        let imports: String =
            DATABASE_IMPORTS.iter().map(|(module, name)| format!("from {module} import {name}\n")).collect();
        // Migrations are slow, and a mock in place of the command skips them.
        imports + DATABASE + if runs_cases { "" } else { "from unittest.mock import Mock as call_command\n" }
    }

    fn extend(&self, api: &mut Api) {
        let request = Type::Class(request_helper());
        let inherits = |class: &Class, base: &str| class.bases.iter().any(|name| name.path == base);
        for class in api.classes.iter_mut().map(Arc::make_mut) {
            if inherits(class, "View") {
                class.attributes.insert(0, ("request".into(), request.clone()));
            }
            if let Some(constructor) = class.constructor.as_ref().filter(|_| inherits(class, "Model")) {
                api.functions.push(Arc::new(Function {
                    name: class.name.member("objects.create"),
                    params: constructor.params.clone(),
                    returns: Type::Class(class.name.clone()),
                    ..Function::default()
                }));
            }
        }
        let methods = api.classes.iter_mut().map(Arc::make_mut).flat_map(|class| &mut class.methods);
        let params =
            api.functions.iter_mut().chain(methods).map(Arc::make_mut).flat_map(|function| &mut function.params);
        params.filter(|param| param.name == "request").for_each(|param| param.declared = request.clone());
        api.classes.push(Arc::new(request_class()));
    }

    fn helpers(&self) -> Vec<Helper> {
        let base = Some(Name::new("django.test", "RequestFactory"));
        vec![Helper { name: request_helper().path, code: WEB_REQUEST.into(), base }]
    }
}

fn request_helper() -> Name {
    Name::helper("web_request")
}

/// The helper, as a class that the search can build.
fn request_class() -> Class {
    let methods = Type::Union(["get", "post"].map(|method| Type::Literal(Value::text(method))).into());
    let form = Type::Map(Arc::new(Type::Str), Arc::new(Type::Str));
    let params = vec![
        Param { name: "method".into(), declared: methods, ..Param::default() },
        Param { name: "data".into(), declared: form, optional: true, passing: Passing::Either, ..Param::default() },
    ];
    let constructor = Function { name: request_helper(), role: Role::Constructor, params, ..Function::default() };
    Class { name: request_helper(), constructor: Some(Arc::new(constructor)), is_ours: true, ..Class::default() }
}
