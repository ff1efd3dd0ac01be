//! Flask: finds the application, and gives each test a request to it over a throwaway database.

use std::sync::LazyLock;

use regex::Regex;

use super::interpreter::Interpreter;
use crate::generate::source::Source;
use crate::language::is_test_code;
use crate::paths;
use crate::project::{Project, read_text};

const APP: &str = r#"@pytest.fixture(scope="module")
def flask_app(tmp_path_factory):
    from MODULE import NAME

    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(tmp_path_factory.mktemp("app"))
        application = EXPRESSION
        patched.setitem(application.config, "TESTING", True)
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

/// The fixtures for a file that uses the Flask application of its package, which is imported from `root`.
pub fn fixtures(project: &Project, source: &Source, root: &str, interpreter: &Interpreter) -> Option<String> {
    static MAKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:(\w+)(?:: \w+)? = (?:flask\.)?Flask\(|def ((?:create|make)_app)\()").expect("valid")
    });
    let is_user = ["flask", "db.session", "db.Model"].iter().any(|word| source.text.contains(word));
    if !is_user || !interpreter.packages.iter().any(|it| it == "flask") {
        return None;
    }
    let sources = project.list().ok()?.sources.into_iter().map(|it| it.0);
    let read = |path: String| Some((read_text(&project.root().join(&path)).ok()?, path));
    let mut texts: Vec<(String, String)> = sources
        .filter(|path| path.ends_with(".py") && paths::is_within(path, root) && !is_test_code(path))
        .filter_map(read)
        .collect();
    texts.sort_by_key(|(_, path)| (!paths::is_within(&source.path, paths::parent(path)), path.len()));
    let (found, path) = texts
        .iter()
        .filter(|it| it.0.contains("Flask("))
        .find_map(|(text, path)| Some((MAKER.captures(text)?, path)))?;
    let name = found.get(1).or(found.get(2))?.as_str();
    let expression = if found.get(1).is_some() { name.to_owned() } else { format!("{name}()") };
    let app = APP
        .replace("EXPRESSION", &expression)
        .replace("MODULE import NAME", &format!("{} import {name}", super::module::dotted(path, root)));
    let has_database = texts.iter().any(|(text, _)| text.contains("SQLAlchemy("));
    Some(if has_database { [&app, DATABASE, REQUEST, EMPTYING].concat() } else { app + REQUEST })
}
