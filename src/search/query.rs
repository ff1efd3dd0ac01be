//! A query's words, and how well a name agrees with them.

use super::terms::Term;
use crate::words::words;

/// What an abbreviation, or a word inside a compound, counts for.
const NEAR_MATCH: f32 = 0.8;

const VERBS: &str = "add apply build calculate call check clean clear close collect compare compile compute convert \
    copy create decode delete determine encode ensure escape execute extract fetch find format generate get given \
    handle insert load make merge normalize open parse perform prepare print process raise read register remove render \
    replace reset resolve retrieve return run save send set sort split start stop strip take try turn update validate \
    verify write yield";

pub struct Query<'a> {
    /// Distinct, in the order of the text.
    pub terms: Vec<Term>,
    /// The lower-case word of each term.
    words: Vec<String>,
    /// Each term's share of what the query says.
    weights: Vec<f32>,
    /// The whole query, if it could be a symbol's name.
    pub name: Option<&'a str>,
    /// From 0 for a long description of one symbol, to 1 for a question or the few words of a topic.
    pub breadth: f32,
    pub asks_for_tests: bool,
    /// Whether it describes a predicate.
    pub asks_whether: bool,
    /// Whether it starts as the description of a function does, or as that of a class.
    pub names_an_action: bool,
    pub names_a_thing: bool,
}

/// How much of each the other has.
#[derive(Default, Clone, Copy)]
pub struct Agreement {
    pub of_query: f32,
    pub of_name: f32,
    /// Whether two words follow each other in both.
    pub has_phrase: bool,
    pub starts_alike: bool,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut terms, mut spellings) = (Vec::new(), Vec::new());
        for (term, word) in words(text).filter_map(|word| Some((Term::of(word)?, word))).take(64) {
            if !terms.contains(&term) {
                terms.push(term);
                spellings.push(word.to_lowercase());
            }
        }
        let lower = text.to_lowercase();
        let first = words(&lower).next().unwrap_or_default();
        let is_question = ["how", "where", "what", "why"].contains(&first);
        Self {
            name: Some(text.trim().trim_end_matches("()")).filter(|name| !name.contains(char::is_whitespace)),
            breadth: if is_question { 1.0 } else { ((7.0 - terms.len() as f32) / 4.0).clamp(0.0, 1.0) },
            asks_for_tests: Term::of("test").is_some_and(|test| terms.contains(&test)),
            asks_whether: ["whether", "true if", "check if", "determine if"]
                .iter()
                .any(|phrase| lower.contains(phrase)),
            names_an_action: VERBS.split_whitespace().any(|verb| matches!(first.strip_prefix(verb), Some("" | "s"))),
            names_a_thing: ["a", "an", "the", "base", "class"].contains(&first),
            weights: vec![1.0 / terms.len().max(1) as f32; terms.len()],
            terms,
            words: spellings,
        }
    }

    /// Lets each term count in proportion to its rarity.
    pub fn weigh(&mut self, rarities: &[f32]) {
        let total: f32 = rarities.iter().sum();
        self.weights = rarities.iter().map(|rarity| rarity / total).collect();
    }

    /// The term of the definitions that the query names.
    pub fn defining(&self) -> Option<Term> {
        Some(Term::defining(self.name?.rsplit(['.', ':']).next()?))
    }

    pub fn agreement(&self, name: &str) -> Agreement {
        let (mut agreement, mut found) = (Agreement::default(), vec![0f32; self.terms.len()]);
        let (mut count, mut previous) = (0, None);
        for (term, word) in words(name).filter_map(|word| Some((Term::of(word)?, word.to_lowercase()))) {
            let mut best = (0.0, None);
            for (at, own) in self.words.iter().enumerate() {
                let is_near = (word.len() > 2 && own.starts_with(&word)) || (own.len() > 3 && word.contains(own));
                let worth = if self.terms[at] == term { 1.0 } else { NEAR_MATCH * f32::from(is_near) };
                found[at] = found[at].max(worth);
                best = if worth > best.0 { (worth, Some(at)) } else { best };
            }
            agreement.of_name += best.0;
            agreement.starts_alike |= count == 0 && best.1 == Some(0);
            agreement.has_phrase |= previous.is_some_and(|at| best.1 == Some(at + 1));
            (count, previous) = (count + 1, best.1);
        }
        agreement.of_name /= count.max(1) as f32;
        agreement.of_query = found.iter().zip(&self.weights).map(|(found, weight)| found * weight).sum();
        agreement
    }
}
