//! What a probe reports about a case. The shims write this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::api::Function;
use super::value::{Argument, Call, Form, Name, Object, Value};
use crate::graph::Effect;

/// The site of a hint that a text was parsed as JSON.
pub const JSON_SITE: i32 = -1;

/// The probes live in other years, so this one comes from a clock that they do not reach, such as SQLite's.
static THIS_YEAR: LazyLock<String> = LazyLock::new(|| format!("{:.4}", jiff::Timestamp::now().to_string()));

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// The process ended or hung.
    pub died: bool,
    pub endless: bool,
    /// One for each step that returned.
    pub steps: Vec<StepReport>,
    pub error: Option<Failure>,
    pub points: Vec<u32>,
    /// The last statement that ran, or -1.
    pub last: i64,
    /// The mutants whose code ran.
    pub reached: Vec<u32>,
    /// For each patch, whether it replaces a function whose signature a mock can copy.
    pub specs: Vec<bool>,
    /// The position of each mock, and how often it was called.
    pub counts: Vec<(usize, usize)>,
    pub attempts: Vec<Attempt>,
    /// Paths in the case's folder, each with what it was taken for: `file`, `folder`, `either` or `write`.
    pub looked: Vec<(String, String)>,
    /// The environment variables that were read, and whether the project's own code read them.
    pub variables: Vec<(String, bool)>,
    pub whole_environment: bool,
    pub used_folder: bool,
    pub used_temporary: bool,
    pub pending_files: bool,

    // While exploring:
    /// A site and its two operands.
    pub hints: Vec<(i32, Value, Value)>,
    /// A slot's id, followed by what was done with its value.
    pub uses: Vec<Vec<Json>>,
    pub patterns: Vec<String>,
    /// A step whose result lacked an attribute, as a mixin does without the class that uses it.
    pub lacks: Option<(usize, String)>,
    /// How many functions a traced case called.
    pub calls_made: u32,

    // While observing:
    pub result: Value,
    pub used_random: bool,
    pub used_clock: bool,
    /// `result N` or `value N`, before and after the last step.
    pub changes: Vec<(String, Value, Value)>,
    /// The same subjects afterwards, with their properties.
    pub states: Vec<(String, Value)>,
    pub calls: Vec<(usize, Vec<Recorded>)>,
    pub output: Vec<(String, Value)>,
    pub logs: Vec<Value>,
    pub warnings: Vec<Name>,
    /// A module variable, whether it was bound anew, and its value.
    pub globals: Vec<(String, bool, Value)>,
    pub environment: Vec<(String, Value)>,
    /// A path, before and after: its text, true for a folder, or null.
    pub files: Vec<(String, Value, Value)>,

    // While confirming, for [`super::Needs`]:
    pub resets: BTreeMap<String, Reset>,
    pub caches: BTreeSet<String>,
    pub process_state: BTreeSet<String>,
    pub pins: BTreeSet<String>,
    pub moved_paths: BTreeSet<String>,
    pub moved_calls: BTreeSet<String>,
    pub reloaded: BTreeSet<String>,
}

/// How a test gives a module variable a value that it may change.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reset {
    /// To what the import gave it.
    Set(Value),
    /// It is only bound anew, so its value can stay.
    Keep,
    Copy,
    CopyDeeply,
    /// It is another name for this variable.
    Share(String),
    /// The import does not make it: on an object or module, and on a class.
    Remove,
    Declare,
}

/// A call of a mock: the positional arguments and those by keyword.
pub type Recorded = (Vec<Value>, Vec<(String, Value)>);

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub struct StepReport {
    pub modes: Vec<Mode>,
    /// The result is a text, which another function may be there to read.
    pub text: Value,
    /// The result is a function of the file.
    pub call: Option<Function>,
    /// The result is an object of the project.
    pub class: Option<Name>,
    pub fields: Vec<(String, Value)>,
    /// The functions of the file that the result holds, where it is a plain object.
    pub methods: Vec<Function>,
}

/// What a test does with a step's result before it looks at it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Await,
    /// Collects what an iterator yields.
    Drain,
    #[serde(rename = "drain async")]
    DrainAsync,
    /// Enters a context manager.
    Enter,
    /// Lets the fake timers run out.
    Timers,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Failure {
    pub class: Name,
    pub message: Value,
    pub origin: Origin,
    /// Whether it arose in the file under test.
    pub is_in_file: bool,
    /// What had been done with the step's result by then.
    pub modes: Vec<Mode>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The project's code raised it on purpose.
    Deliberate,
    Mock,
    Accident,
    /// A limit or a guard ended the case.
    Runaway,
}

/// The code tried to reach the outside world.
#[derive(Debug, Clone, Deserialize)]
pub struct Attempt {
    pub effect: Effect,
    pub name: String,
    #[serde(default)]
    pub kind: AttemptKind,
    #[serde(default)]
    pub path: String,
    /// The last statement before it, or -1.
    pub point: i64,
    /// Where it can be patched: first nearest to the outside world, last in the file under test.
    pub patches: Vec<Option<String>>,
    /// The variables from which its path may stem, the likeliest first, each with a value in the test's folder.
    #[serde(default)]
    pub holders: Vec<(String, Value)>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptKind {
    #[default]
    Call,
    /// A function imports a module that keeps what it reads from the environment.
    LateImport,
    /// A second run looks at nothing, so the code has kept what the first found.
    KeptResult,
}

impl Attempt {
    pub fn at_import(&self, path: &str) -> crate::Error {
        let what = format!("{} {}", self.name.replace('#', ".").trim_start_matches('.'), self.path);
        crate::Error::Failed(format!(
            "importing {path} reaches the outside world ({}), and so would its tests; move that code into a function",
            what.trim()
        ))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(value(&Json::deserialize(deserializer)?))
    }
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => number
            .as_i64()
            .filter(|integer| !(2000..3000).contains(integer) || integer.to_string() != *THIS_YEAR)
            .map_or(Value::Opaque, Value::Int),
        Json::String(text) if is_volatile(text) => Value::Opaque,
        Json::String(text) => Value::text(text),
        Json::Object(tagged) => {
            tagged.iter().next().and_then(|(tag, inner)| tagged_value(tag, inner)).unwrap_or(Value::Opaque)
        }
        Json::Array(_) => Value::Opaque,
    }
}

fn tagged_value(tag: &str, json: &Json) -> Option<Value> {
    let items = || Some(json.as_array()?.iter().map(value).collect());
    let name = |json: &Json| Some(Name::new(json[0].as_str()?, json[1].as_str()?));
    let named = |json: &Json| -> Option<Vec<(String, Value)>> {
        Some(
            json.as_array()?
                .iter()
                .map(|pair| (pair[0].as_str().unwrap_or_default().into(), value(&pair[1])))
                .collect(),
        )
    };
    Some(match tag {
        "undefined" => Value::Undefined,
        "float" => Value::float(json.as_str()?.parse().ok()?),
        "big" => Value::Big(json.as_str()?.into()),
        "bytes" => Value::Bytes(json.as_str()?.into()),
        "pattern" => Value::Pattern(json.as_str()?.into()),
        "list" => Value::List(items()?),
        "tuple" => Value::Tuple(items()?),
        "set" => Value::Set(items()?),
        "map" => Value::Map(json.as_array()?.iter().map(|pair| (value(&pair[0]), value(&pair[1]))).collect()),
        "name" => Value::Name(name(json)?),
        "function" => Value::Function,
        "same" => Value::Same(json.as_u64()? as usize),
        "result" => Value::Result(json.as_u64()? as usize),
        "spy" => spy(json.as_array()?)?,
        "new" => {
            let argument = |(name, value): (String, Value)| Argument { by_keyword: !name.is_empty(), name, value };
            let arguments = named(&json[1])?.into_iter().map(argument).collect();
            Value::Call(Box::new(Call { name: name(&json[0])?, form: Form::New, arguments }))
        }
        "object" => {
            let (class, attributes) = (name(&json[0])?, named(&json[1])?);
            Value::Object(Box::new(Object { class, attributes, text: value(&json[2]), items: value(&json[3]) }))
        }
        _ => return None,
    })
}

/// A slot's id and the steps from it.
pub fn spy(path: &[Json]) -> Option<Value> {
    let (id, steps) = path.split_first()?;
    Some(Value::Spy(id.as_u64()? as u32, steps.iter().filter_map(Json::as_str).map(String::from).collect()))
}

/// Addresses and the probe's own folders differ from run to run, and no test should show a stand-in's inner text.
fn is_volatile(text: &str) -> bool {
    text.len() > 8
        && [" at 0x", "<Mock ", "/aqe-", "_aqe", "aqe_", "namespace(", "Fake("].iter().any(|mark| text.contains(mark))
        || text.contains("PRIVATE KEY-----")
        || has_this_year(text)
}

fn has_this_year(text: &str) -> bool {
    // Alone, or at the start of a date such as 20240115.
    let is_date = |digits: &str| digits.starts_with(&*THIS_YEAR) && matches!(digits.len(), 4 | 8 | 14);
    text.len() >= 4 && text.contains(&*THIS_YEAR) && text.split(|c: char| !c.is_ascii_digit()).any(is_date)
}
