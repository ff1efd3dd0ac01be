//! All that the search is told about a language.

use super::{Kind, PatchUse, Shape};
use crate::generate::tuning::Percent;
use crate::generate::value::Value;

/// Examples are source text in that language.
pub struct Vocabulary {
    /// The kinds of value that it has, each with the members by which code gives it away.
    pub kinds: &'static [(Kind, &'static str)],
    /// What a function returns when it returns nothing.
    pub nothing: Value,
    /// The kind of value that its code uses as a dictionary: [`Kind::Map`], or [`Kind::Fake`] for a plain object.
    pub dictionary: Kind,
    /// How often a number that may have a fraction is a whole one.
    pub whole_numbers: Percent,
    /// How often a mock raises a plain error with fields of its own, where that is a habit.
    pub errors_with_fields: Option<Percent>,
    /// Whether passing [`Self::nothing`] gives a parameter its default.
    pub nothing_means_default: bool,
    /// Whether spies miss uses of a parameter, as they do after a copy such as `{...options}`.
    pub copies_hide_uses: bool,
    /// What a mock of a library's file call is good for.
    pub file_mocks: PatchUse,
    /// The code in the documentation of a file.
    pub documented_code: fn(&str) -> String,
    pub words: Words,
    /// The module of the built-in names.
    pub builtins: &'static str,
    /// What the examples below may name: a built-in as `:str`, a module as `datetime`, or a name from a module as
    /// `decimal:Decimal`. An example that names anything else is never used.
    pub libraries: &'static str,
    /// The last names of library classes, and examples of them.
    pub instances: &'static [(&'static str, &'static str)],
    /// A package, a class of it that holds a table, what makes one, and from what.
    pub tables: &'static [(&'static str, &'static str, &'static str, Shape)],
    /// The ends of the names of library functions, and examples of their results.
    pub replies: &'static [(&'static str, &'static str)],
    /// The error for a mock to raise where the code names none.
    pub error: &'static str,
    /// How many of its cases take the time of one in Python.
    pub speed: f32,
}

/// For the titles of tests, and for the user.
pub struct Words {
    pub raises: &'static str,
    pub null: &'static str,
    pub a_list: &'static str,
    pub a_map: &'static str,
    /// Why a function at the top of a file cannot be called.
    pub unreachable: &'static str,
}
