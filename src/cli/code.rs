//! `aqe code`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand};

use super::code_text::*;
use super::output::{Format, Output, section, tell};
use super::progress;
use crate::error::Result;
use crate::index::{CallOptions, Hits, Index, SearchOptions, UpdateOptions, Updated, Watcher};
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
    /// Show what calls a symbol or a library's function, passes it on, or requests its URL
    Callers(CallArgs),
    /// Show what a symbol calls, passes on or requests
    Callees(CallArgs),
    /// List the URLs that the project serves, each with its handler
    Routes { path: Option<PathBuf> },
    /// List the functions and classes that nothing but tests can reach
    Unused { path: Option<PathBuf> },
    /// Show the files and tests that a change can affect
    Impact {
        #[arg(value_name = "FILE|DIR|SYMBOL")]
        changed: Vec<String>,
        /// Also what differs from the merge base with REF, untracked files included
        #[arg(long, value_name = "REF")]
        git_since: Option<String>,
    },
    /// Show all that the project says about a file, or what one needs to test a symbol
    Context {
        #[arg(value_name = "FILE|SYMBOL")]
        subject: String,
    },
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
    /// Leave out test code
    #[arg(long)]
    no_tests: bool,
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
        let out = &self.output;
        if !matches!(self.command, Command::Export { .. }) {
            out.refuse_diagrams()?;
        }
        match self.command {
            Command::Index(arguments) => index(arguments, out),
            Command::Stats => out.show(&open_scope(None)?.0.stats()?, stats_text),
            Command::Search { query, limit, mode, path, language } => {
                let (index, path) = open_scope(path)?;
                show_hits(out, &index.search(&query, &SearchOptions { limit, mode, path, language })?, mode)
            }
            Command::Similar { subject, limit } => {
                let (index, subject) = open_named(&[subject])?;
                show_hits(out, &index.similar(&subject[0], limit)?, Mode::Semantic)
            }
            Command::Deps { path, depth } => {
                open(&path).and_then(|(index, path)| out.show(&index.deps(&path, depth)?, deps_text))
            }
            Command::Callers(CallArgs { symbol, depth, no_tests }) => {
                let (index, symbol) = open_named(&[symbol])?;
                out.show(&index.callers(&symbol[0], CallOptions { depth, no_tests })?, calls_text)
            }
            Command::Callees(CallArgs { symbol, depth, no_tests }) => {
                let (index, symbol) = open_named(&[symbol])?;
                out.show(&index.callees(&symbol[0], CallOptions { depth, no_tests })?, calls_text)
            }
            Command::Routes { path } => {
                open_scope(path).and_then(|(index, scope)| out.show(&index.routes(&scope)?, routes_text))
            }
            Command::Unused { path } => {
                open_scope(path).and_then(|(index, scope)| out.show(&index.unused(&scope)?, unused_text))
            }
            Command::Impact { changed, git_since } => {
                let (index, changed) = open_named(&changed)?;
                out.show(&index.impact(&changed, git_since.as_deref())?, |impact| {
                    section("Files", &impact.files) + &section("Tests", &impact.tests)
                })
            }
            Command::Context { subject } => {
                let (index, subject) = open_named(&[subject])?;
                out.show(&index.context(&subject[0])?, context_text)
            }
            Command::Export { path } => {
                let (index, scope) = open_scope(path)?;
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

/// Without a path, the scope is the whole project.
pub(super) fn open_scope(path: Option<PathBuf>) -> Result<(Index, String)> {
    path.map_or_else(|| Ok((open(Path::new("."))?.0, String::new())), |path| open(&path))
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
