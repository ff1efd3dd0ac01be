//! Puts back what a test changes of the whole process. `aqe_process.py` finds those changes.

use super::imports::Imports;
use super::isolation::Fixture;
use super::literal::string;
use crate::generate::code::Code;

/// Each state with its module, the function that sets it, and the arguments that say how it is now.
const SETTERS: [(&str, &str, &str, &str); 8] = [
    ("logging", "logging", "disable", "logging.root.manager.disable"),
    ("decimal", "decimal", "setcontext", "decimal.getcontext().copy()"),
    ("recursion limit", "sys", "setrecursionlimit", "sys.getrecursionlimit()"),
    ("socket timeout", "socket", "setdefaulttimeout", "socket.getdefaulttimeout()"),
    ("csv limit", "csv", "field_size_limit", "csv.field_size_limit()"),
    ("locale", "locale", "setlocale", "locale.LC_ALL, locale.setlocale(locale.LC_ALL)"),
    ("umask", "os", "umask", "os.umask(0o022)"),
    ("random", "random", "setstate", "random.getstate()"),
];

pub fn restore(state: &str, fixture: &mut Fixture, imports: &mut Imports) {
    if let Some((_, module, setter, arguments)) = SETTERS.iter().find(|(name, ..)| *name == state) {
        return fixture.finally(imports.of(module, setter), arguments, imports);
    }
    match state.split_once(':').unwrap_or((state, "")) {
        ("import path", _) => {
            fixture.line(format!("monkeypatch.setattr(sys, \"path\", {}[:])", imports.of("sys", "path")).into())
        }
        ("garbage collection", _) => {
            fixture.line(format!("request.addfinalizer({})", imports.of("gc", "enable")).into())
        }
        ("language" | "time zone", _) => {
            let (module, getter) = if state == "language" {
                ("translation", "get_language")
            } else {
                ("timezone", "get_current_timezone")
            };
            let module = imports.of("django.utils", module);
            fixture.contexts.push(format!("{module}.override({module}.{getter}())").into());
        }
        ("context", variable) => {
            let Some(variable) = variable.split_once(':').map(|(module, name)| imports.of(module, name)) else {
                return;
            };
            fixture.finally(format!("{variable}.reset"), &format!("{variable}.set({variable}.get(None))"), imports);
        }
        ("warnings", _) => fixture.contexts.push(Code::call(imports.of("warnings", "catch_warnings"), [])),
        ("modules", _) => {
            let (patch, modules) = (imports.of("unittest.mock", "patch"), imports.of("sys", "modules"));
            fixture.contexts.push(Code::call(format!("{patch}.dict"), [modules.into()]));
        }
        ("signal", name) => {
            let arguments = format!("signal.{name}, signal.getsignal(signal.{name})");
            fixture.finally(imports.of("signal", "signal"), &arguments, imports);
        }
        ("logger", name) => {
            let logger = fixture.variable("logger");
            let name = if name.is_empty() { String::new() } else { string(name) };
            fixture.line(format!("{logger} = {}({name})", imports.of("logging", "getLogger")).into());
            fixture.finally(format!("{logger}.setLevel"), &format!("{logger}.level"), imports);
            fixture.line("for name in (\"handlers\", \"filters\", \"propagate\", \"disabled\"):".into());
            let fresh = format!("{}(getattr({logger}, name))", imports.of("copy", "copy"));
            fixture.inner_line(Code::call("monkeypatch.setattr", [logger, "name".into(), fresh].map(Code::from)));
        }
        _ => {}
    }
}
