//! Arrays and data frames, with the columns that the code reads.

use super::{Inventor, ValueSlot, names};
use crate::generate::tuning;
use crate::generate::value::{Name, Value};

const MAX_COLUMNS: usize = 6;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Made from a list of numbers, or of such lists.
    Array,
    /// Made from one list.
    Column,
    /// Made from a list for each name.
    Frame,
}

impl Inventor<'_> {
    /// `None` if the class is no table.
    pub(super) fn table(&mut self, slot: &ValueSlot, class: &Name) -> Option<Value> {
        let package = class.module.split('.').next()?;
        let &(_, _, maker, shape) =
            self.vocabulary.tables.iter().find(|row| row.0 == package && row.1 == class.last())?;
        let rows = [2, 3, 2, 1, 4, 0][self.rng.usize(..6)];
        let data = match shape {
            Shape::Array if self.chance(tuning::ARRAY_OF_ROWS) => {
                let width = self.rng.usize(2..4);
                Value::List((0..rows).map(|_| self.column("", width)).collect())
            }
            Shape::Array | Shape::Column => self.column("", rows),
            Shape::Frame => {
                let names = self.column_names(slot);
                Value::Map(names.iter().map(|name| (Value::text(name), self.column(name, rows))).collect())
            }
        };
        Some(Value::new_instance(Name::new(package, maker), [data]))
    }

    /// The keys that a spy has seen, and the words that the code nearby spells.
    fn column_names(&mut self, slot: &ValueSlot) -> Vec<String> {
        let mut names = self.usage(slot.id).keys.clone();
        let spelled = self.near.iter().flat_map(|&symbol| &self.constants[symbol as usize]).filter_map(Value::as_text);
        let is_word =
            |text: &&str| !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        spelled.filter(is_word).for_each(|name| _ = super::remember(&mut names, name.into(), MAX_COLUMNS));
        names.retain(|_| !self.chance(tuning::MISSING_COLUMN));
        if names.is_empty() { vec!["value".into()] } else { names }
    }

    fn column(&mut self, name: &str, rows: usize) -> Value {
        let texts = names::texts(name).filter(|_| !name.is_empty() && self.chance(tuning::TEXTS_BY_COLUMN_NAME));
        let has_fractions = self.chance(tuning::COLUMN_WITH_FRACTIONS);
        let cell = |_| match texts {
            Some(texts) => Value::text(texts[self.rng.usize(..texts.len())]),
            None if has_fractions => Value::float([1.5, 0.5, 2.0, 12.75, -1.5][self.rng.usize(..5)]),
            None => self.integer(),
        };
        Value::List((0..rows).map(cell).collect())
    }
}
