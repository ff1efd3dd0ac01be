//! `aqe code`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand};

use super::output::{Format, Output, section, tell};
use super::progress;
use crate::error::Result;
use crate::graph::Confidence;
use crate::index::{Calls, Context, Deps, Export, Hits, Index, SearchOptions, Stats, UpdateOptions, Updated, Watcher};
use crate::language::Language;
use crate::project::Project;
use crate::search::Mode;

#[derive(Args)]
pub struct Code {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Build or update the graph of the whole project, and embed what is under PATH
    Index(IndexArgs),
    /// Show what the index holds
    Stats,
    /// Find code by meaning and by words
    Search {
        query: String,
        #[arg(long, default_value_t = 10, value_parser = positive())]
        limit: usize,
        #[arg(long, value_enum, default_value_t)]
        mode: Mode,
        /// Only in this file or folder
        #[arg(long)]
        path: Option<PathBuf>,
        #[arg(long, value_enum)]
        language: Option<Language>,
    },
    /// Find code like that of a file or symbol
    Similar {
        #[arg(value_name = "FILE|SYMBOL")]
        subject: String,
        #[arg(long, default_value_t = 5, value_parser = positive())]
        limit: usize,
    },
    /// Show what a file or folder imports, what imports it, and its import cycles
    Deps {
        #[arg(value_name = "FILE|DIR")]
        path: PathBuf,
        #[arg(long, default_value_t = 1, value_parser = positive())]
        depth: usize,
    },
    /// Show what calls a symbol
    Callers(CallArgs),
    /// Show what a symbol calls
    Callees(CallArgs),
    /// Show the files and tests that a change can affect
    Impact {
        #[arg(value_name = "FILE|DIR|SYMBOL")]
        changed: Vec<String>,
        /// Also what differs from the merge base with REF, untracked files included
        #[arg(long, value_name = "REF")]
        git_since: Option<String>,
    },
    /// Show all that the project says about a file
    Context { file: PathBuf },
    /// Print the graph, as text, JSON, DOT or Mermaid
    Export { path: Option<PathBuf> },
}

#[derive(Args)]
struct IndexArgs {
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Build the graph and the lexical index only
    #[arg(long)]
    no_embed: bool,
    /// Embed tests too
    #[arg(long)]
    include_tests: bool,
    /// Discard the index first
    #[arg(long)]
    full: bool,
    /// Keep running, and update on every save
    #[arg(long)]
    watch: bool,
    /// Changes nothing: indexing is always incremental
    #[arg(long)]
    incremental: bool,
    /// Changes nothing: indexing is always incremental
    #[arg(long, value_name = "REF")]
    git_since: Option<String>,
}

#[derive(Args)]
struct CallArgs {
    /// An id such as src/cart.py::Cart.add, or a dotted suffix of one
    symbol: String,
    #[arg(long, default_value_t = 1, value_parser = positive())]
    depth: usize,
}

pub(super) fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1_000_000)
}

/// The index of the project around `path`, and the project path of `path`.
pub(super) fn open(path: &Path) -> Result<(Index, String)> {
    let project = Project::discover(path)?;
    let relative = project.relative(path)?;
    Ok((Index::open(project)?.with_progress(progress::bar()), relative))
}

impl Code {
    pub fn run(self) -> Result<()> {
        let (out, here) = (&self.output, || open(Path::new(".")).map(|(index, _)| index));
        if !matches!(self.command, Command::Export { .. }) {
            out.refuse_diagrams()?;
        }
        match self.command {
            Command::Index(arguments) => index(arguments, out),
            Command::Stats => out.show(&here()?.stats()?, stats_text),
            Command::Search { query, limit, mode, path, language } => {
                let (index, path) = path.map_or_else(|| Ok((here()?, String::new())), |path| open(&path))?;
                show_hits(out, &index.search(&query, &SearchOptions { limit, mode, path, language })?, mode)
            }
            Command::Similar { subject, limit } => {
                let (index, subject) = open_named(&[subject])?;
                show_hits(out, &index.similar(&subject[0], limit)?, Mode::Semantic)
            }
            Command::Deps { path, depth } => {
                open(&path).and_then(|(index, path)| out.show(&index.deps(&path, depth)?, deps_text))
            }
            Command::Callers(CallArgs { symbol, depth }) => open_named(&[symbol])
                .and_then(|(index, symbol)| out.show(&index.callers(&symbol[0], depth)?, calls_text)),
            Command::Callees(CallArgs { symbol, depth }) => open_named(&[symbol])
                .and_then(|(index, symbol)| out.show(&index.callees(&symbol[0], depth)?, calls_text)),
            Command::Impact { changed, git_since } => {
                let (index, changed) = open_named(&changed)?;
                out.show(&index.impact(&changed, git_since.as_deref())?, |impact| {
                    section("Files", &impact.files) + &section("Tests", &impact.tests)
                })
            }
            Command::Context { file } => {
                open(&file).and_then(|(index, path)| out.show(&index.context(&path)?, context_text))
            }
            Command::Export { path } => {
                let (index, scope) = path.map_or_else(|| Ok((here()?, String::new())), |path| open(&path))?;
                let export = index.export(&scope)?;
                match out.format {
                    Format::Dot => out.write(&export.to_dot()),
                    Format::Mermaid => out.write(&export.to_mermaid()),
                    _ => out.show(&export, export_text),
                }
            }
        }
    }
}

/// For arguments that are paths or symbols. A path counts from the working folder if it exists there.
fn open_named(names: &[String]) -> Result<(Index, Vec<String>)> {
    let on_disk = |name: &'_ String| Some(PathBuf::from(name.split("::").next()?)).filter(|path| path.exists());
    let (index, _) = open(&names.iter().find_map(on_disk).unwrap_or(".".into()))?;
    let from_root = |name: &String| {
        let Some(path) = on_disk(name) else { return Ok(name.clone()) };
        Ok(index.project().relative(&path)? + &name[path.as_os_str().len()..])
    };
    let names = names.iter().map(from_root).collect::<Result<_>>()?;
    Ok((index, names))
}

fn index(arguments: IndexArgs, out: &Output) -> Result<()> {
    let IndexArgs { no_embed, include_tests, full, .. } = arguments;
    let (index, scope) = open(&arguments.path)?;
    let watcher = arguments.watch.then(|| Watcher::new(index.project())).transpose()?;
    let mut options = UpdateOptions { scope, no_embed, include_tests, full };
    let text = |updated: &Updated| {
        format!(
            "Parsed {} files and embedded {} chunks.\n{}",
            updated.parsed,
            updated.embedded,
            stats_text(&updated.stats)
        )
    };
    let mut updated = index.update(&options)?;
    out.show(&updated, text)?;
    options.full = false;
    while let Some(watcher) = &watcher {
        watcher.wait()?;
        let files = updated.stats.files;
        match open(index.project().root()).and_then(|(index, _)| index.update(&options)) {
            Ok(now) => updated = now,
            Err(error) => tell(&format!("error: {error}")),
        }
        if updated.parsed > 0 || updated.stats.files != files {
            out.show(&updated, text)?;
            updated.parsed = 0;
        }
    }
    Ok(())
}

fn show_hits(out: &Output, hits: &Hits, asked: Mode) -> Result<()> {
    if hits.mode != asked {
        tell("Ranked by words alone, for lack of vectors; `aqe code index` makes them.");
    } else if hits.pending > 0 {
        tell(&format!("{} changed chunks are ranked by words alone until `aqe code index` embeds them.", hits.pending));
    }
    out.show(hits, |hits| {
        let shown = hits.results.iter().map(|hit| {
            section(&format!("{:.2} {}, lines {}-{}", hit.score, hit.id, hit.line, hit.end_line), hit.snippet.lines())
        });
        shown.collect::<Vec<_>>().join("\n")
    })
}

fn stats_text(stats: &Stats) -> String {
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

fn deps_text(deps: &Deps) -> String {
    let cycles = deps.cycles.iter().map(|cycle| format!("{} -> {}", cycle.join(" -> "), cycle[0]));
    [
        section("Imports", &deps.imports),
        section("Imported by", &deps.imported_by),
        section("External", &deps.external),
        section("Cycles", cycles),
    ]
    .concat()
}

fn calls_text(calls: &Calls) -> String {
    let line = |call: &crate::index::Call| {
        format!("{}{}, line {}{}\n", "  ".repeat(call.depth - 1), call.id, call.line, inferred(call.confidence))
    };
    calls.results.iter().map(line).collect()
}

fn context_text(Context { dependencies: it, similar_code }: &Context) -> String {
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

fn export_text(export: &Export) -> String {
    let sections = [
        section(
            "Symbols",
            export.symbols.iter().map(|symbol| format!("{}, lines {}-{}", symbol.id, symbol.line, symbol.end_line)),
        ),
        section("Imports", export.imports.iter().map(|import| format!("{} -> {}", import.from, import.to))),
        section(
            "Calls",
            export
                .calls
                .iter()
                .map(|call| format!("{} -> {}, line {}{}", call.from, call.to, call.line, inferred(call.confidence))),
        ),
    ];
    sections.concat()
}

fn inferred(confidence: Confidence) -> &'static str {
    if confidence == Confidence::Inferred { " (inferred)" } else { "" }
}
