//! The values that imports leave in the project's modules, and which of them a test must set for itself.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::imports::Imports;
use super::literal::{Plain, Speller, string};
use crate::generate::code::Code;
use crate::generate::secrets::Secrets;
use crate::generate::value::{FOLDER, Name, Value};
use crate::words::snake_case;

/// One place in a module, as `aqe_holders.py` describes it.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub key: String,
    /// Empty for the fixture that makes an application.
    module: String,
    steps: Vec<(Step, Value)>,
    pub kind: Kind,
    /// With the test's folder in place of the user's.
    pub value: Value,
    /// Whether it names a place where the user's data may be.
    must_move: bool,
    /// Whether a variable, a file or an earlier test may have had a say in it.
    is_swayed: bool,
    /// Whether the date or the machine has had one.
    is_dated: bool,
    /// The same for all names of one database.
    pub identity: u64,
    pub schema: Vec<String>,
    pub has_named_rows: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Step {
    Attribute,
    Item,
    /// An attribute of an object that refuses assignment.
    Field,
    /// One of Django's.
    Setting,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Data,
    /// A `ConfigParser`, with its sections as the value.
    Parser,
    /// What a shield has left in place of the real thing.
    Mock,
    /// Those of a logger that writes to a file.
    Handlers,
    Engine,
    Session,
    Tables,
    Connection,
    Cursor,
}

#[derive(Default)]
pub struct Holders {
    /// Those that every case runs with, each with the value to set.
    pinned: Vec<Holder>,
    /// The rest, by key. A single case may move the path in one.
    others: BTreeMap<String, Holder>,
}

impl Holders {
    /// From what the first probe has found, the second, and perhaps the hostile twin.
    pub fn compare(mut found: Vec<Vec<Holder>>, secrets: &Secrets) -> Self {
        let values = |holders: Vec<Holder>| {
            holders.into_iter().map(|holder| (holder.key, holder.value)).collect::<BTreeMap<_, _>>()
        };
        let elsewhere: Vec<_> = found.split_off(1).into_iter().map(values).collect();
        let mut holders = Self::default();
        for mut holder in found.into_iter().flatten() {
            let differs = |at: usize| {
                elsewhere.get(at).and_then(|values| values.get(&holder.key)).is_some_and(|other| *other != holder.value)
            };
            let has_secret = secrets.has_stand_in(&holder.value);
            // What differs between the probes for no known reason is random, or is computed from a secret.
            let is_random = differs(0) && !holder.is_dated && !has_secret;
            let is_users = holder.must_move || holder.is_swayed || (differs(1) && !is_random);
            if is_random || (is_users && !holder.value.is_spellable()) {
                holder.value = holder.neutral_value();
            }
            let is_needed = is_users || holder.is_dated || has_secret;
            if !matches!(holder.kind, Kind::Data | Kind::Parser) || (is_needed && holder.value.is_spellable()) {
                holders.pinned.push(holder);
            } else {
                holders.others.insert(holder.key.clone(), holder);
            }
        }
        holders
    }

    pub fn pinned(&self) -> impl Iterator<Item = &Holder> {
        self.pinned.iter()
    }

    pub fn pinned_keys(&self) -> Vec<String> {
        self.pinned().map(|holder| holder.key.clone()).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Holder> {
        self.others.get(key).or_else(|| self.pinned().find(|holder| holder.key == key))
    }
}

impl Holder {
    /// A value of the same kind that is the same in every run.
    fn neutral_value(&self) -> Value {
        let path = || Value::Text(format!("{FOLDER}/{}", snake_case(self.name())));
        match &self.value {
            Value::Text(text) if text.starts_with(FOLDER) => path(),
            Value::Text(_) => Value::text("test-value"),
            Value::Call(call) if call.name.path == "Path" => {
                Value::new_instance(Name::new("pathlib", "Path"), [path()])
            }
            Value::Map(_) => Value::Map(Vec::new()),
            _ => Value::Opaque,
        }
    }

    fn name(&self) -> &str {
        self.steps.last().and_then(|(_, name)| name.as_text()).unwrap_or("value")
    }

    /// Its name, if it is one of Django's settings.
    pub fn as_setting(&self) -> Option<&str> {
        self.steps.last().filter(|(step, _)| *step == Step::Setting).map(|_| self.name())
    }

    /// Whether its key is a name that `monkeypatch.setattr` can follow.
    pub fn has_dotted_name(&self) -> bool {
        !self.module.is_empty() && self.steps.iter().all(|(step, _)| matches!(step, Step::Attribute | Step::Setting))
    }

    /// The expression that reads it.
    pub fn spell(&self, imports: &mut Imports) -> String {
        self.spell_steps(self.steps.len(), imports)
    }

    fn spell_steps(&self, count: usize, imports: &mut Imports) -> String {
        let mut steps = self.steps[..count].iter().peekable();
        let first = steps.peek().and_then(|(_, name)| name.as_text()).unwrap_or_default();
        // What lies inside a variable is reached by importing that variable.
        let root = match (self.module.as_str(), steps.next()) {
            ("", _) => first.into(),
            (module, None) => imports.module(module),
            (module, Some(_)) => imports.of(module, first),
        };
        steps.fold(root, |code, (step, name)| match step {
            Step::Item => format!("{code}[{}]", Plain(imports).value(name).flat()),
            _ => format!("{code}.{}", name.as_text().unwrap_or_default()),
        })
    }

    /// The statement that gives it the value until the test ends.
    pub fn setting(&self, value: Code, imports: &mut Imports) -> Code {
        let owner = self.spell_steps(self.steps.len() - 1, imports);
        let (how, owner, name) = match &self.steps[self.steps.len() - 1] {
            (Step::Item, key) => ("setitem", owner, Plain(imports).value(key)),
            (Step::Field, _) => ("setitem", format!("vars({owner})"), string(self.name()).into()),
            _ => ("setattr", owner, string(self.name()).into()),
        };
        Code::call(format!("monkeypatch.{how}"), [owner.into(), name, value])
    }
}
