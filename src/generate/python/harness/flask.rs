//! Flask: finds the application, and gives each test a request to it over a throwaway database.

use std::sync::LazyLock;

use regex::Regex;

use super::{Fixtures, Harness, StartUp, Surveyed};
use crate::generate::code::{Code, code};
use crate::generate::python::file::STYLE;
use crate::generate::python::imports::Imports;
use crate::generate::python::literal::string;
use crate::generate::python::module::dotted;
use crate::generate::python::shields::{self, Shield};
use crate::language::is_test_code;
use crate::paths;
use crate::project::read_text;
use crate::shims::shims;

// The parts of two fixtures, in order. `tests/it/snapshots/it__snapshots__flask.snap` shows them put together.
const SETTINGS: &str = r#"        patched.setitem(application.config, "TESTING", True)
        patched.setitem(application.config, "LOGIN_DISABLED", True)
        patched.setitem(application.config, "WTF_CSRF_ENABLED", False)
"#;
const DATABASE: &str = r#"        with application.app_context():
            database = application.extensions["sqlalchemy"]
            for key in database.engines:
                patched.setitem(database.engines, key, database.create_engine("sqlite://"))
            database.create_all()
"#;
const REQUEST: &str = r#"        yield application


@pytest.fixture(autouse=True)
def in_request(flask_app):
    with flask_app.test_request_context():
        yield
"#;
const EMPTYING: &str = r#"        database = flask_app.extensions["sqlalchemy"]
        database.session.remove()
        for table in database.metadata.tables.values():
            database.session.execute(table.delete())
        database.session.commit()
"#;

struct Flask {
    /// The module and name of the application, or of its factory.
    module: String,
    name: String,
    is_factory: bool,
    has_database: bool,
    start_up: StartUp,
}

/// For a file that uses the Flask application of its package.
pub fn detect(&Surveyed { project, source, root, interpreter }: &Surveyed) -> Option<Box<dyn Harness>> {
    static MAKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:(\w+)(?:: \w+)? = (?:flask\.)?Flask\(|def ((?:create|make)_app)\()").expect("valid")
    });
    let is_user =
        ["flask", "db.session", "db.Model", "app_context", ".query"].iter().any(|word| source.text.contains(word));
    if !is_user || !interpreter.has("flask") {
        return None;
    }
    let sources = project.list().ok()?.sources.into_iter().map(|source| source.0);
    let read = |path: String| Some((read_text(&project.root().join(&path)).ok()?, path));
    let mut texts: Vec<(String, String)> = sources
        .filter(|path| path.ends_with(".py") && paths::is_within(path, root) && !is_test_code(path))
        .filter_map(read)
        .collect();
    texts.sort_by_key(|(_, path)| (!paths::is_within(&source.path, paths::parent(path)), path.len()));
    let (found, path) = texts
        .iter()
        .filter(|text| text.0.contains("Flask("))
        .find_map(|(text, path)| Some((MAKER.captures(text)?, path)))?;
    let (is_factory, has_database) =
        (found.get(1).is_none(), texts.iter().any(|(text, _)| text.contains("SQLAlchemy(")));
    // A factory may fill its database, whose address can come from anywhere.
    let engine = Shield { target: "sqlalchemy.engine_from_config".into(), is_refused: false };
    Some(Box::new(Flask {
        module: dotted(path, root),
        name: found.get(1).or(found.get(2))?.as_str().into(),
        is_factory,
        has_database,
        start_up: StartUp {
            shields: Vec::from_iter((is_factory && has_database).then_some(engine)),
            variables: Vec::new(),
        },
    }))
}

impl Harness for Flask {
    fn shim(&self) -> (&'static str, &'static str) {
        shims!("python": "aqe_flask.py")[0]
    }

    fn fixtures(&self, earlier: &[&str], imports: &mut Imports) -> Fixtures {
        let definitions = Some(self.definitions(earlier, imports));
        // The text names pytest, so the file must import it.
        imports.of("pytest", "fixture");
        Fixtures { mark: None, definitions }
    }

    /// The shim makes a request for each case by itself.
    fn probe_fixtures(&self, _: bool, imports: &mut Imports) -> String {
        self.definitions(&[], imports).replace("autouse=True", "")
    }

    fn application_fixture(&self) -> Option<&'static str> {
        Some("flask_app")
    }

    fn start_up(&mut self) -> Option<&mut StartUp> {
        Some(&mut self.start_up)
    }
}

impl Flask {
    fn definitions(&self, parameters: &[&str], imports: &mut Imports) -> String {
        let Self { module, name, .. } = self;
        let mut lines = vec![
            format!("@pytest.fixture(scope=\"module\")\ndef flask_app({}):", [parameters, &["tmp_path_factory"]].concat().join(", ")),
            "    with pytest.MonkeyPatch.context() as patched:\n        patched.chdir(tmp_path_factory.mktemp(\"app\"))".into(),
        ];
        if !self.start_up.variables.is_empty() {
            let names = Code::List("[", self.start_up.variables.iter().map(|name| string(name).into()).collect(), "]");
            lines.push(code!["for name in ", names, ":"].lay_out(8, &STYLE));
            lines.push("            patched.delenv(name, raising=False)".into());
        }
        let head = shields::head(&self.start_up.shields, imports, 8);
        let (margin, call) = (" ".repeat(if head.is_some() { 12 } else { 8 }), if self.is_factory { "()" } else { "" });
        lines.extend(head);
        lines.push(format!("{margin}from {module} import {name}\n\n{margin}application = {name}{call}\n"));
        let rest: &[&str] = if self.has_database { &[DATABASE, REQUEST, EMPTYING] } else { &[REQUEST] };
        lines.join("\n") + SETTINGS + &rest.concat()
    }
}
