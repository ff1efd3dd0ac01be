//! Gives a database that was opened at import one in memory for each test.

use super::holders::{Holder, Kind};
use super::imports::Imports;
use super::isolation::Fixture;
use super::literal::string;
use crate::generate::code::{Code, code};

/// What a function that opens a database gives in its place.
pub fn in_memory(function: &str, imports: &mut Imports) -> Option<Code> {
    match function {
        "sqlite3.connect" => Some(connection(imports)),
        "sqlalchemy.create_engine" | "sqlalchemy.engine_from_config" | "sqlmodel.create_engine" => {
            Some(engine(imports))
        }
        _ => None,
    }
}

fn connection(imports: &mut Imports) -> Code {
    Code::call(imports.of("sqlite3", "connect"), ["\":memory:\"".into(), "check_same_thread=False".into()])
}

/// With one connection for all threads, since each connection would have a database of its own.
fn engine(imports: &mut Imports) -> Code {
    let pool = format!("poolclass={}", imports.of("sqlalchemy.pool", "StaticPool"));
    let arguments = ["\"sqlite://\"", &pool, "connect_args={\"check_same_thread\": False}"];
    Code::call(imports.of("sqlalchemy", "create_engine"), arguments.map(Code::from))
}

/// `wanted` are the holders that the tests use, and `all` the rest too.
pub fn pin(wanted: &[&Holder], all: &[&Holder], fixture: &mut Fixture, imports: &mut Imports) {
    let first_names = |holders: &[&Holder], is_kind: fn(Kind) -> bool| {
        let mut found: Vec<Holder> = Vec::new();
        for holder in holders.iter().filter(|holder| is_kind(holder.kind)) {
            found.extend(found.iter().all(|known| known.identity != holder.identity).then(|| (*holder).clone()));
        }
        found
    };
    let engines = first_names(wanted, |kind| kind == Kind::Engine);
    for session in first_names(all, |kind| kind == Kind::Session).iter().filter(|_| !engines.is_empty()) {
        let closing = format!("{}.close()", session.spell(imports));
        fixture.line(closing.as_str().into());
        fixture.afterwards.push(closing);
    }
    for holder in &engines {
        let (real, throwaway) = (holder.spell(imports), fixture.variable("throwaway"));
        fixture.line("# The engine itself is changed, so that all that is bound to it follows.".into());
        fixture.line(code![format!("{throwaway} = "), engine(imports)]);
        fixture.line("for name in (\"pool\", \"dialect\", \"url\"):".into());
        fixture.inner_line(Code::call(
            "monkeypatch.setattr",
            [real.into(), "name".into(), format!("getattr({throwaway}, name)").into()],
        ));
        for tables in first_names(all, |kind| kind == Kind::Tables) {
            fixture.line(format!("{}.create_all({throwaway})", tables.spell(imports)).into());
        }
        fixture.afterwards.push(format!("{throwaway}.dispose()"));
    }
    let is_sqlite = |kind| matches!(kind, Kind::Connection | Kind::Cursor);
    for first in first_names(wanted, is_sqlite) {
        let throwaway = fixture.variable("connection");
        fixture.line(code![format!("{throwaway} = "), connection(imports)]);
        if first.has_named_rows {
            fixture.line(format!("{throwaway}.row_factory = {}", imports.of("sqlite3", "Row")).into());
        }
        first
            .schema
            .iter()
            .for_each(|metadata| fixture.line(Code::call(format!("{throwaway}.execute"), [string(metadata).into()])));
        for holder in all.iter().filter(|other| is_sqlite(other.kind) && other.identity == first.identity) {
            let value = if holder.kind == Kind::Cursor { format!("{throwaway}.cursor()") } else { throwaway.clone() };
            fixture.line(holder.setting(value.into(), imports));
        }
        fixture.afterwards.push(format!("{throwaway}.close()"));
    }
}
