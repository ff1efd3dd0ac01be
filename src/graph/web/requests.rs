//! The requests that tests make, and the places where code asks for the URL of a named route.

use super::declared::{Piece, Request, Template};
use super::frameworks::VERBS;
use super::scan::{At, Scan};
use super::texts::URL_MAKERS;
use crate::language::is_test_code;
use crate::syntax::{CallSite, Expr, ExprId, FileFacts};
use crate::words::words;

/// Words in the names of objects whose `get("/path")` sends nothing: it makes a request, or mocks its answer.
const NOT_CLIENTS: [&str; 9] = ["factory", "rf", "nock", "http", "rest", "responses", "respx", "mock", "mocker"];

impl Scan<'_, '_> {
    pub fn requests(&mut self) {
        let (file, facts) = (self.home(), self.facts(self.home()));
        let is_test = is_test_code(self.inference.reader.layout.path(file));
        for site in &facts.calls {
            let Some((callee, [first, ..])) = facts.call(site.expr) else { continue };
            let name = facts.last_name(callee).unwrap_or_default();
            if URL_MAKERS.contains(&name) || name == "redirect" {
                self.link(site, first.value, (name == "redirect").then_some("GET"));
            } else if is_test && let Some((method, url)) = client_call(facts, site.expr, name) {
                self.inference.trace_origins();
                let receiver = facts.method_call(site.expr).map(|(expr, _)| At { file, expr });
                let is_client = |router: &super::scan::Found| router.constructor.is_none();
                if receiver.is_none_or(|receiver| self.routers_at(receiver).iter().all(is_client)) {
                    let addresses = self.texts(At { file, expr: url });
                    addresses
                        .into_iter()
                        .filter(is_address)
                        .for_each(|address| self.add_request(site, Some(method), address));
                }
            }
        }
    }

    /// `reverse("name")`, or a redirect to a name or a path.
    fn link(&mut self, site: &CallSite, target: ExprId, method: Option<&str>) {
        let facts = self.facts(self.home());
        let is_named =
            facts.call(target).is_some() && facts.last_name(target).is_some_and(|name| URL_MAKERS.contains(&name));
        let Some(text) = facts.text(if is_named { facts.argument(target, 0, "").unwrap_or(target) } else { target })
        else {
            return;
        };
        let piece = if text.starts_with('/') { Piece::Text(text.into()) } else { Piece::Route(text.into()) };
        self.add_request(site, method, vec![piece]);
    }

    fn add_request(&mut self, site: &CallSite, method: Option<&str>, address: Template) {
        let facts = self.facts(self.home());
        let follows_redirects =
            ["follow", "follow_redirects"].iter().any(|keyword| is_set_to(facts, site.expr, keyword, true));
        let method = method.map(|method| method.to_uppercase().into());
        self.web.requests.push(Request { from: site.within, line: site.line, method, address, follows_redirects });
    }
}

/// The HTTP method and the URL of what looks like a call of a test client.
fn client_call<'f>(facts: &'f FileFacts, call: ExprId, name: &'f str) -> Option<(&'f str, ExprId)> {
    let url = |position| facts.argument(call, position, "path").or_else(|| facts.keyword_argument(call, "url"));
    let (method, url) = match name {
        "assertRedirects" if !is_set_to(facts, call, "fetch_redirect_response", false) => ("get", url(1)?),
        "request" | "generic" => (facts.text(facts.argument(call, 0, "method")?)?, url(1)?),
        "visit" | "goto" => ("get", url(0)?),
        "websocket_connect" => ("websocket", url(0)?),
        "del" => ("delete", url(0)?),
        _ if VERBS.contains(&name) => (name, url(0)?),
        _ => return None,
    };
    let receiver = facts.method_call(call).and_then(|(receiver, _)| facts.last_name(receiver)).unwrap_or_default();
    let is_stand_in = words(receiver).any(|word| NOT_CLIENTS.iter().any(|known| known.eq_ignore_ascii_case(word)));
    let may_be_url = facts.text(url).is_none_or(|text| text.starts_with(['/', 'h']));
    (may_be_url && !is_stand_in).then_some((method, url))
}

fn is_address(text: &Template) -> bool {
    match &text[..] {
        [Piece::Route(_) | Piece::Setting(_), ..] => true,
        [Piece::Text(start), ..] => ["/", "http://", "https://"].iter().any(|known| start.starts_with(known)),
        [Piece::Unknown, Piece::Text(path), ..] => path.starts_with('/'),
        _ => false,
    }
}

fn is_set_to(facts: &FileFacts, call: ExprId, keyword: &str, value: bool) -> bool {
    facts.keyword_argument(call, keyword).is_some_and(|given| *facts.expr(given) == Expr::Bool(value))
}
