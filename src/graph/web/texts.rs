//! The texts that an expression can be, for the paths of routes and requests.

use super::declared::{Piece, Template, template};
use super::scan::{At, Scan};
use crate::graph::infer::{Value, Values};
use crate::syntax::{Expr, MODULE, Name, SymbolKind};

const MAX_ALTERNATIVES: usize = 32;
const MAX_NESTING: usize = 12;
/// Functions that give the URL of a named route.
pub const URL_MAKERS: [&str; 5] = ["reverse", "reverse_lazy", "resolve_url", "url_for", "url_path_for"];

impl<'a> Scan<'a, '_> {
    /// Never empty.
    pub fn texts(&mut self, at: At) -> Vec<Template> {
        let values = self.eval(at);
        self.texts_of(&values, &mut Vec::new())
    }

    /// The alternatives that are wholly known, or else the first.
    pub fn paths(&mut self, at: At) -> Vec<Template> {
        let values = self.eval(at);
        self.paths_of(&values)
    }

    pub fn paths_of(&mut self, values: &Values<'a>) -> Vec<Template> {
        let mut texts = self.texts_of(values, &mut Vec::new());
        if texts.iter().any(|text| !text.contains(&Piece::Unknown)) {
            texts.retain(|text| !text.contains(&Piece::Unknown));
        } else {
            texts.truncate(1);
        }
        texts
    }

    /// The paths of a value that is one text or a list of them.
    pub fn listed_paths(&mut self, values: &Values<'a>) -> Vec<Template> {
        let items = self.items_of(values);
        if items.is_empty() {
            self.paths_of(values)
        } else {
            items.into_iter().flat_map(|item| self.paths(item)).collect()
        }
    }

    /// The plain texts of a value that is one or a list of them.
    pub fn words(&mut self, values: &Values<'a>) -> Vec<Name> {
        let plain = |text: Template| if let [Piece::Text(word)] = &text[..] { Some(word.into()) } else { None };
        self.listed_paths(values).into_iter().filter_map(plain).collect()
    }

    pub fn word(&mut self, at: Option<At>) -> Option<Name> {
        let values = self.eval(at?);
        self.words(&values).into_iter().next()
    }

    /// The constants of a settings file whose names suggest a part of a URL.
    pub fn python_settings(&mut self) {
        let (file, facts) = (self.home(), self.facts(self.home()));
        for (var, id) in facts.vars.iter().zip(0..) {
            let name = facts.str(var.name);
            let is_shared = var.owner == MODULE || facts.symbol(var.owner).kind == SymbolKind::Class;
            if is_shared
                && (name == "LANGUAGE_CODE" || ["URL", "PREFIX", "PATH"].iter().any(|word| name.ends_with(word)))
            {
                self.inference.trace_origins();
                let value = self.facts(file).var(id).values.first().map(|&expr| At { file, expr });
                let text = self.word(value);
                self.web.settings.extend(text.map(|text| (name.into(), text.into())));
            }
        }
    }

    /// `open` holds the expressions that are being put together, as one is in `url += "/edit"`.
    fn texts_of(&mut self, values: &Values<'a>, open: &mut Vec<At>) -> Vec<Template> {
        let mut found: Vec<Template> = Vec::new();
        for value in values.iter() {
            let texts = match *value {
                Value::Written(file, expr) if open.len() < MAX_NESTING && !open.contains(&At { file, expr }) => {
                    open.push(At { file, expr });
                    let texts = self.written_texts(At { file, expr }, open);
                    open.pop();
                    texts
                }
                Value::External(ref path) => Vec::from_iter(
                    path.strip_prefix("django.conf.settings.").map(|name| vec![Piece::Setting(name.into())]),
                ),
                Value::Unknown => vec![vec![Piece::Unknown]],
                _ => Vec::new(),
            };
            for text in texts {
                if found.len() < MAX_ALTERNATIVES && !found.contains(&text) {
                    found.push(text);
                }
            }
        }
        if found.is_empty() { vec![vec![Piece::Unknown]] } else { found }
    }

    fn written_texts(&mut self, at: At, open: &mut Vec<At>) -> Vec<Template> {
        let facts = self.facts(at.file);
        let setting = |holder, key| {
            let is_settings = facts.last_name(holder).is_some_and(|name| name.to_lowercase().contains("config"));
            facts.text(key).filter(|_| is_settings).map(|key| vec![Piece::Setting(key.into())])
        };
        let parts = match *facts.expr(at.expr) {
            Expr::Str(text) | Expr::Number(text) => return vec![template(facts.str(text))],
            Expr::Joined(ref parts) => parts.to_vec(),
            Expr::Sum(left, right) => vec![left, right],
            Expr::Index(holder, key) => return Vec::from_iter(setting(holder, key)),
            Expr::Call(callee, _) => {
                let (name, first) =
                    (facts.last_name(callee).unwrap_or_default(), facts.argument(at.expr, 0, "viewname"));
                let receiver = facts.method_call(at.expr).map(|(receiver, _)| receiver);
                if URL_MAKERS.contains(&name) {
                    let names = first.map(|expr| self.eval(at.to(expr))).unwrap_or_default();
                    return self.words(&names).into_iter().map(|name| vec![Piece::Route(name)]).collect();
                }
                match (name, receiver.zip(first).and_then(|(holder, key)| setting(holder, key))) {
                    ("get" | "getOrThrow", Some(setting)) => return vec![setting],
                    ("format", _) => Vec::from_iter(receiver),
                    ("getenv" | "get" | "env", _) => Vec::from_iter(facts.argument(at.expr, 1, "default")),
                    ("Field", _) => Vec::from_iter(facts.argument(at.expr, 0, "default")),
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        };
        let mut texts = Vec::from_iter((!parts.is_empty()).then(Template::new));
        for part in parts {
            let values = self.eval(at.to(part));
            let endings = self.texts_of(&values, open);
            let longer = texts.iter().flat_map(|start| endings.iter().map(move |ending| joined(start, ending)));
            texts = longer.take(MAX_ALTERNATIVES).collect();
        }
        texts
    }
}

pub fn joined(start: &[Piece], ending: &[Piece]) -> Template {
    let mut whole = start.to_vec();
    for piece in ending {
        match (whole.last_mut(), piece) {
            (Some(Piece::Text(known)), Piece::Text(more)) => known.push_str(more),
            (Some(Piece::Unknown), Piece::Unknown) => {}
            _ => whole.push(piece.clone()),
        }
    }
    whole
}
