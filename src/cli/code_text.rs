//! The answers of `aqe code` as text.

use super::output::section;
use crate::graph::Confidence;
use crate::index::{
    Brief, Call, CallKind, Calls, Context, Deps, Export, ExportedCall, Mock, Route, Routes, Source, Stats, Unused,
    UnusedSymbol,
};

pub fn stats_text(stats: &Stats) -> String {
    let vectors = match &stats.model {
        Some(model) => format!("{} vectors of {} dimensions ({model})", stats.vectors, stats.dimensions),
        None => "no vectors".into(),
    };
    let skipped =
        section("Skipped", stats.skipped.iter().map(|skipped| format!("{}: {}", skipped.path, skipped.reason)));
    format!(
        "{} files, {} nodes, {} edges, {vectors}, {:.1} MB\n{skipped}",
        stats.files,
        stats.nodes,
        stats.edges,
        stats.bytes as f64 / 1e6
    )
}

pub fn deps_text(deps: &Deps) -> String {
    let cycles = deps.cycles.iter().map(|cycle| format!("{} -> {}", cycle.join(" -> "), cycle[0]));
    [
        section("Imports", &deps.imports),
        section("Imported by", &deps.imported_by),
        section("External", &deps.external),
        section("Cycles", cycles),
    ]
    .concat()
}

pub fn calls_text(calls: &Calls) -> String {
    let line = |call: &Call| {
        let kind = match call.kind {
            CallKind::Call => "",
            CallKind::Reference => ", as a value",
            CallKind::Request => ", by its URL",
        };
        format!("{}{}, line {}{kind}{}\n", "  ".repeat(call.depth - 1), call.id, call.line, inferred(call.confidence))
    };
    calls.results.iter().map(line).collect()
}

pub fn routes_text(routes: &Routes) -> String {
    let width = routes.results.iter().map(|route| route.methods.join(",").len()).max().unwrap_or(0).min(12);
    let line = |route: &Route| {
        format!("{:width$} {}  {}, line {}\n", route.methods.join(","), route.route, route.id, route.line)
    };
    or_else(
        routes.results.iter().map(line).collect(),
        "No route of Django, Flask, FastAPI, Express or NestJS was found.",
    )
}

pub fn unused_text(unused: &Unused) -> String {
    let line = |symbol: &UnusedSymbol| match symbol.tests.is_empty() {
        true => format!("{}, line {}\n", symbol.id, symbol.line),
        false => format!("{}, line {}, used only by {}\n", symbol.id, symbol.line, symbol.tests.join(", ")),
    };
    or_else(unused.results.iter().map(line).collect(), "Nothing unused was found.")
}

fn or_else(lines: String, nothing: &str) -> String {
    if lines.is_empty() { format!("{nothing}\n") } else { lines }
}

pub fn context_text(Context { dependencies: it, similar_code, symbol }: &Context) -> String {
    if let Some(brief) = symbol {
        return brief_text(brief);
    }
    let effects = it.effects.iter().map(|(symbol, effects)| {
        format!("{}: {}", if symbol.is_empty() { "(top level)" } else { symbol }, crate::Effect::listed(effects))
    });
    let sections = [
        section("Imports", &it.imports),
        section("Imported by", &it.imported_by),
        section("Callees", &it.callees),
        section("Callers", &it.callers),
        section("Effects", effects),
        section(
            "Names in use",
            it.consumers.iter().map(|consumer| format!("{}: {}", consumer.path, consumer.names.join(", "))),
        ),
        section(
            "Similar code",
            similar_code.snippets.iter().map(|snippet| format!("{:.2} {}", snippet.score, snippet.id)),
        ),
    ];
    sections.concat()
}

fn brief_text(brief: &Brief) -> String {
    let indented = |text: &str| text.replace('\n', "\n    ");
    let source = |source: &Source| format!("{}, line {}\n    {}", source.id, source.line, indented(&source.source));
    let mock = |mock: &Mock| {
        let facts = [
            ("as", mock.patch.clone().unwrap_or_default()),
            ("touches", crate::Effect::listed(&mock.effects)),
            ("gives", mock.returns.join(" | ")),
            ("of which it reads", mock.reads.join(", ")),
        ];
        let facts: String =
            facts.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("; {name} {text}")).collect();
        format!("{}{facts}\n    {}", mock.target, indented(&mock.call))
    };
    let heading = format!("{}, lines {}-{}", brief.id, brief.line, brief.end_line);
    [
        section(&heading, brief.signature.lines().chain(brief.doc.lines())),
        section("Types", brief.types.iter().map(source)),
        section("Routes", brief.routes.iter().map(|route| format!("{} {}", route.methods.join(","), route.route))),
        section("Calls", brief.calls.iter().map(source)),
        section("To mock", brief.mocks.iter().map(mock)),
        section("Nearest test", brief.nearest_test.iter().map(source)),
        section("Fixtures and helpers", brief.fixtures.iter().map(source)),
    ]
    .concat()
}

pub fn export_text(export: &Export) -> String {
    let edge =
        |edge: &ExportedCall| format!("{} -> {}, line {}{}", edge.from, edge.to, edge.line, inferred(edge.confidence));
    let sections = [
        section(
            "Symbols",
            export.symbols.iter().map(|symbol| format!("{}, lines {}-{}", symbol.id, symbol.line, symbol.end_line)),
        ),
        section("Imports", export.imports.iter().map(|import| format!("{} -> {}", import.from, import.to))),
        section("Calls", export.calls.iter().map(edge)),
        section("References", export.references.iter().map(edge)),
        section("Requests", export.requests.iter().map(edge)),
    ];
    sections.concat()
}

fn inferred(confidence: Confidence) -> &'static str {
    if confidence == Confidence::Inferred { " (inferred)" } else { "" }
}
