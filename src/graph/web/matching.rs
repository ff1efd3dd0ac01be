//! Whether a URL, of which parts may be unknown, fits a route in any framework's spelling.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::declared::HOLE;

/// What parameters become before a route is cut at its slashes.
const TEXT: char = '\u{1}';
const NUMBER: char = '\u{2}';
const UUID: char = '\u{3}';
/// One with a check of its own, which any text may fail.
const CHECKED: char = '\u{4}';
const REST: char = '\u{5}';
const PARAMETERS: [char; 5] = [TEXT, NUMBER, UUID, CHECKED, REST];

/// From the worst to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Only if an unknown part is a certain word, or a last slash does not matter.
    Far,
    /// If the parameters pass their checks.
    Likely,
    Certain,
}

/// Many routes by their segments, so that a URL is compared with few of them.
#[derive(Default)]
pub struct Patterns {
    all: Vec<Pattern>,
    root: Node,
}

#[derive(Default)]
struct Node {
    /// The routes that end here, or go on with a parameter that takes the rest.
    routes: Vec<usize>,
    /// Segments with parameters share the key `None`.
    next: FxHashMap<Option<String>, Node>,
}

struct Pattern(Vec<String>);

impl Patterns {
    pub fn of<'r>(routes: impl Iterator<Item = &'r str>) -> Self {
        let mut patterns = Self::default();
        for (at, pattern) in routes.map(Pattern::of).enumerate() {
            let segments =
                pattern.0.iter().take_while(|segment| !segment.contains(REST)).filter(|segment| !segment.is_empty());
            let keys = segments.map(|segment| Some(segment.clone()).filter(|segment| !segment.contains(PARAMETERS)));
            keys.fold(&mut patterns.root, |node, key| node.next.entry(key).or_default()).routes.push(at);
            patterns.all.push(pattern);
        }
        patterns
    }

    /// The positions of the routes that a URL fits, in their order.
    pub fn fits(&self, url: &str) -> Vec<(usize, Fit)> {
        let Some(path) = path_of(url) else { return Vec::new() };
        let segments: Vec<&str> = path.split('/').collect();
        let (mut nodes, mut passed) = (vec![&self.root], self.root.routes.clone());
        for &segment in segments.iter().filter(|segment| !segment.is_empty()) {
            nodes = match segment.contains(HOLE) {
                true => nodes.iter().flat_map(|node| node.next.values()).collect(),
                false => nodes
                    .iter()
                    .flat_map(|node| [Some(segment.into()), None].map(|key| node.next.get(&key)))
                    .flatten()
                    .collect(),
            };
            passed.extend(nodes.iter().flat_map(|node| &node.routes));
        }
        passed.sort_unstable();
        passed.into_iter().filter_map(|at| Some((at, self.all[at].fit(&segments)?))).collect()
    }
}

impl Pattern {
    fn of(route: &str) -> Self {
        static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
            let group = r"\((?:[^()]|\([^()]*\))*\)[?*+]?";
            Regex::new(&format!(r"{group}|<[^>]*>|\{{[^}}]*\}}|:\w+(?:{group})?\??|\.?\*\w*|…"))
                .expect("a valid pattern")
        });
        let marked = PARAMETER.replace_all(route, |found: &regex::Captures| marker(&found[0]).to_string());
        let plain = marked.trim_end_matches('$').trim_end_matches("/?").replace('\\', "");
        Self(plain.split('/').map(String::from).collect())
    }

    /// `url` is cut at its slashes.
    fn fit(&self, url: &[&str]) -> Option<Fit> {
        let mut fit = Fit::Certain;
        for at in 0..self.0.len().max(url.len()) {
            let is_last = at + 1 == self.0.len().max(url.len());
            fit = fit.min(match (self.0.get(at).map(String::as_str), url.get(at).copied()) {
                (Some(wanted), given) if wanted.contains(REST) => {
                    let start = wanted.split(PARAMETERS).next().unwrap_or_default();
                    return given.unwrap_or_default().starts_with(start).then_some(fit.min(Fit::Likely));
                }
                (Some(wanted), Some(given)) => segment_fit(wanted, given)?,
                (Some(""), None) | (None, Some("")) if is_last => Fit::Far,
                _ => return None,
            });
        }
        Some(fit)
    }
}

/// A URL's path, in which placeholders of `%` and `format` are unknown parts.
fn path_of(url: &str) -> Option<String> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%(?:\(\w+\))?[sd]\b|\{\w*\}").expect("a valid pattern"));
    let url = url.split(['?', '#']).next()?;
    let path = match url.split_once("://") {
        Some((_, rest)) => {
            let (host, path) = rest.split_at(rest.find('/')?);
            let is_own = ["localhost", "127.0.0.1", "test", "…"].iter().any(|own| host.starts_with(own));
            is_own.then_some(path)?
        }
        None => url.trim_start_matches(HOLE),
    };
    path.starts_with('/').then(|| PLACEHOLDER.replace_all(path, "…").into())
}

fn marker(parameter: &str) -> char {
    let has = |words: &[&str]| words.iter().any(|word| parameter.contains(word));
    match parameter.strip_prefix('<').and_then(|inner| inner.split_once(':')) {
        Some(("int", _)) => NUMBER,
        Some(("uuid", _)) => UUID,
        Some(("path", _)) => REST,
        Some(("str" | "string" | "slug", _)) => TEXT,
        Some(_) => CHECKED,
        None if has(&[".+", ".*", ":path}"]) || parameter.trim_start_matches('{').starts_with('*') => REST,
        None if has(&[r"\d+)", "[0-9]+)"]) => NUMBER,
        None if has(&["(", "…"]) && !has(&["[^/"]) => CHECKED,
        None => TEXT,
    }
}

fn segment_fit(wanted: &str, given: &str) -> Option<Fit> {
    let (Some((start, _)), Some((_, end))) = (wanted.split_once(PARAMETERS), wanted.rsplit_once(PARAMETERS)) else {
        let Some((known_start, _)) = given.split_once(HOLE) else { return (wanted == given).then_some(Fit::Certain) };
        let known_end = given.rsplit(HOLE).next()?;
        // An unknown end is most often a query.
        let fit = if given.strip_suffix(HOLE) == Some(wanted) && !wanted.is_empty() { Fit::Likely } else { Fit::Far };
        return (wanted.starts_with(known_start) && wanted.ends_with(known_end)).then_some(fit);
    };
    let middle = given.strip_prefix(start)?.strip_suffix(end).filter(|middle| !middle.is_empty())?;
    let mut parameters = wanted[start.len()..wanted.len() - end.len()].chars();
    match (parameters.next()?, parameters.as_str()) {
        (TEXT, "") => Some(Fit::Certain),
        (_, "") if middle.contains(HOLE) => Some(Fit::Likely),
        (NUMBER, "") => middle.bytes().all(|byte| byte.is_ascii_digit()).then_some(Fit::Certain),
        (UUID, "") => (middle.len() == 36 && middle.matches('-').count() == 4).then_some(Fit::Certain),
        (_, between) => between.split(PARAMETERS).all(|word| middle.contains(word)).then_some(Fit::Likely),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_fit_routes_in_each_spelling() {
        let rows = [
            ("/items/{id}", "/items/7?full=1", Some(Fit::Certain)),
            ("/items/:id/edit", "http://localhost:80/items/…/edit", Some(Fit::Certain)),
            ("/items/<int:id>/", "/items/%d/", Some(Fit::Likely)),
            ("/items/<int:id>/", "/items/new/", None),
            ("/items/new/", "/items/…/", Some(Fit::Far)),
            ("/items/", "/items", Some(Fit::Far)),
            ("/items/(?P<pk>[^/.]+)/$", "/items/7/", Some(Fit::Certain)),
            (r"/items\.(?P<format>[a-z0-9]+)/?$", "/items.json", Some(Fit::Likely)),
            ("/files/<path:name>", "/files/a/b.txt", Some(Fit::Likely)),
            ("/items", "https://example.com/items", None),
        ];
        for (route, url, expected) in rows {
            let fit = Patterns::of([route].into_iter()).fits(url).pop().map(|(_, fit)| fit);
            assert_eq!(fit, expected, "{url} for {route}");
        }
    }
}
