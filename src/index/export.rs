//! `export`: the graph as data or as a diagram.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;

use super::{Index, Snapshot};
use crate::error::Result;
use crate::graph::{Confidence, Effect};
use crate::syntax::{ImportKind, SymbolKind};

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Export {
    pub symbols: Vec<ExportedSymbol>,
    pub imports: Vec<ExportedImport>,
    pub calls: Vec<ExportedCall>,
    /// Where a symbol is passed or stored as a value.
    pub references: Vec<ExportedCall>,
    /// Where one is asked for by its URL.
    pub requests: Vec<ExportedCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExportedSymbol {
    pub id: String,
    pub kind: SymbolKind,
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    /// Its own and those of all that it calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ExportedImport {
    pub from: String,
    pub to: String,
    pub kind: ImportKind,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ExportedCall {
    pub from: String,
    pub to: String,
    pub line: u32,
    pub confidence: Confidence,
}

impl Index {
    /// The symbols in `scope`, and the edges that start there.
    pub fn export(&self, scope: &str) -> Result<Export> {
        self.query(|snapshot| {
            let files = if scope.is_empty() {
                (0..snapshot.paths().count()).collect()
            } else {
                snapshot.files_within(scope)?
            };
            let files: Vec<usize> =
                files.into_iter().filter(|&file| snapshot.catalog().files[file].skipped.is_none()).collect();
            let (mut export, effects) = (Export::default(), snapshot.effects(&files)?);
            for file in files {
                export.add(snapshot, file, &effects)?;
            }
            export.symbols.sort_by(|a, b| a.id.cmp(&b.id));
            for tie in snapshot.requests(|_| true)? {
                if crate::paths::is_within(snapshot.path(tie.from.0 as usize), scope) {
                    let (from, to) = (snapshot.id(tie.from)?, snapshot.id(tie.to)?);
                    export.requests.push(ExportedCall { from, to, line: tie.line, confidence: tie.confidence });
                }
            }
            for edges in [&mut export.calls, &mut export.references, &mut export.requests] {
                edges.sort_unstable();
                edges.dedup_by(|later, first| {
                    (&later.from, &later.to, later.line) == (&first.from, &first.to, first.line)
                });
            }
            Ok(export)
        })
    }
}

impl Export {
    /// Graphviz: imports are dashed. Inferred calls, references and requests are dotted.
    pub fn to_dot(&self) -> String {
        let quoted = |id: &str| {
            format!("\"{}\"", id.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n"))
        };
        let mut dot = String::from("digraph aqe {\n  rankdir=LR;\n  node [shape=box];\n");
        self.nodes().iter().for_each(|id| _ = writeln!(dot, "  {};", quoted(id)));
        for ((from, to), confidence) in self.edges() {
            let style = confidence.map_or(" [style=dashed]", |sureness| {
                if sureness == Confidence::Exact { "" } else { " [style=dotted]" }
            });
            _ = writeln!(dot, "  {} -> {}{style};", quoted(from), quoted(to));
        }
        dot + "}\n"
    }

    /// A Mermaid flowchart: imports are thick. Inferred calls, references and requests are dotted.
    pub fn to_mermaid(&self) -> String {
        let escape =
            |c: char| if c.is_alphanumeric() || " ./-".contains(c) { c.to_string() } else { format!("#{};", c as u32) };
        let numbers: BTreeMap<&str, usize> = self.nodes().into_iter().zip(0..).collect();
        let mut chart = String::from("flowchart LR\n");
        numbers
            .iter()
            .for_each(|(id, n)| _ = writeln!(chart, "  n{n}[\"{}\"]", id.chars().map(escape).collect::<String>()));
        for ((from, to), confidence) in self.edges() {
            let arrow = confidence.map_or("==>", |sureness| if sureness == Confidence::Exact { "-->" } else { "-.->" });
            _ = writeln!(chart, "  n{} {arrow} n{}", numbers[from], numbers[to]);
        }
        chart
    }

    fn add(&mut self, snapshot: &Snapshot, file: usize, effects: &super::effects::Effects) -> Result<()> {
        let (path, outline, links) = (snapshot.path(file), &snapshot.outlines()?[file], snapshot.links(file)?);
        for (entry, symbol) in snapshot.entries()?[file].iter().zip(0..) {
            let (id, effects) = (snapshot.id((file as u32, symbol))?, effects.of((file as u32, symbol)));
            self.symbols.push(ExportedSymbol {
                id,
                kind: entry.kind,
                path: path.into(),
                line: entry.line,
                end_line: entry.end_line,
                effects,
            });
        }
        let imports = outline
            .imports
            .iter()
            .zip(&outline.resolved)
            .filter_map(|(import, resolved)| Some((resolved.file()?, import.kind)));
        let mut imports: Vec<_> = imports.filter(|(to, _)| *to != path).collect();
        imports.sort_unstable();
        imports.dedup_by_key(|(to, _)| *to);
        self.imports.extend(imports.into_iter().map(|(to, kind)| ExportedImport {
            from: path.into(),
            to: to.into(),
            kind,
        }));
        for (edges, exported) in [(&links.edges, &mut self.calls), (&links.references, &mut self.references)] {
            for edge in edges {
                let (from, to) = (snapshot.id((file as u32, edge.from))?, links.target(edge).id());
                exported.push(ExportedCall { from, to, line: edge.line, confidence: edge.confidence });
            }
        }
        Ok(())
    }

    fn nodes(&self) -> BTreeSet<&str> {
        let ends = self.edges().into_keys().flat_map(|(from, to)| [from, to]);
        self.symbols.iter().map(|symbol| symbol.id.as_str()).chain(ends).collect()
    }

    /// Each pair once: an import, or its surest call.
    fn edges(&self) -> BTreeMap<(&str, &str), Option<Confidence>> {
        let mut edges: BTreeMap<_, _> =
            self.imports.iter().map(|import| ((import.from.as_str(), import.to.as_str()), None)).collect();
        for call in &self.calls {
            let known = edges.entry((&call.from, &call.to)).or_insert(Some(call.confidence));
            *known = (*known).min(Some(call.confidence));
        }
        for loose in self.references.iter().chain(&self.requests) {
            edges.entry((&loose.from, &loose.to)).or_insert(Some(Confidence::Inferred));
        }
        edges
    }
}
