//! What one file says about the web, in terms that are the same for every framework.

use serde::{Deserialize, Serialize};

use crate::graph::link::SymbolRef;
use crate::syntax::{Name, SymbolId};

/// The method of a route that takes them all.
pub const ANY: &str = "ANY";
/// Stands for a part of a URL that the source does not spell out.
pub const HOLE: char = '…';

/// Routers that mount each other many times over would make routes without end.
pub const MAX_STEPS: usize = 200_000;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Web {
    pub routers: Vec<Router>,
    /// In the order in which the framework tries them.
    pub entries: Vec<Entry>,
    /// Routers of other files whose routes are among the entries, so that they do not stand alone.
    pub absorbed: Vec<SymbolRef>,
    /// Settings that may be part of a URL.
    pub settings: Vec<(Name, String)>,
    pub site: Option<Site>,
    pub requests: Vec<Request>,
    steps: usize,
}

/// Anything that routes are added to: an application, a blueprint, a list of patterns, a controller.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Router {
    /// The variable or class that holds it.
    pub id: SymbolRef,
    /// Indexes [`super::frameworks::FRAMEWORKS`].
    pub framework: usize,
    pub prefix: Template,
    /// What the names of its routes start with, such as `polls:`.
    pub namespace: Name,
    pub versions: Vec<Name>,
    /// Whether it serves its routes where nothing is seen to mount it.
    pub stands_alone: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub router: SymbolRef,
    pub path: Template,
    pub target: Target,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Target {
    Handler(Handler),
    Mount(Mount),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    pub methods: Vec<Name>,
    /// For a library's handler or one without a name, the code that declares the route.
    pub symbol: SymbolRef,
    /// Set in that case: the line of the declaration, or 0 if that is in another file.
    pub line: Option<u32>,
    /// For a class, which of its methods answers each HTTP method.
    pub actions: Vec<(Name, SymbolRef)>,
    /// By which code can ask for its URL.
    pub name: Name,
    pub versions: Vec<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mount {
    pub router: Mounted,
    /// Whether the entry's path takes the place of the router's own prefix.
    pub replaces_prefix: bool,
    /// Takes the place of the router's own.
    pub namespace: Option<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Mounted {
    Router(SymbolRef),
    /// The router in a variable of the Python module with this dotted name.
    Module {
        name: String,
        variable: Name,
    },
}

/// What an application puts before all of its routes.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Site {
    pub prefix: Template,
    /// Routes that get no prefix.
    pub excluded: Vec<String>,
    /// What stands before a version's number, if versions are part of the URL.
    pub version_prefix: Option<String>,
    pub default_versions: Vec<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub from: SymbolId,
    pub line: u32,
    /// `None` where only the URL is made.
    pub method: Option<Name>,
    pub address: Template,
    pub follows_redirects: bool,
}

/// A text as far as the source spells it out.
pub type Template = Vec<Piece>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Unknown,
    Setting(Name),
    /// The URL of the route with this name.
    Route(Name),
}

impl Web {
    /// Whether the file may go through one more pattern or helper.
    pub fn take_step(&mut self) -> bool {
        self.steps += 1;
        !self.is_cut_short()
    }

    pub fn is_cut_short(&self) -> bool {
        self.steps > MAX_STEPS
    }
}

impl Mount {
    pub fn of(router: SymbolRef) -> Self {
        Self { router: Mounted::Router(router), replaces_prefix: false, namespace: None }
    }
}

pub fn template(text: &str) -> Template {
    vec![Piece::Text(text.into())]
}
