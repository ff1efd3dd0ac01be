//! Says in a few words what each test shows: what happens, and the condition that sets it apart from its siblings.

use super::Draft;
use crate::generate::input::Words;
use crate::generate::plan::{Access, Check, Root, Title};
use crate::generate::source::Source;
use crate::generate::value::{Form, Value};
use crate::syntax::instrument::PointKind;
use crate::words::words;

pub fn of(source: &Source, said: &Words, drafts: &[Draft]) -> Vec<Title> {
    let mut titles: Vec<Title> = Vec::new();
    for draft in drafts {
        let siblings: Vec<&Draft> = drafts.iter().filter(|other| subject(other) == subject(draft)).collect();
        let (subject, outcome, phrases) =
            (subject(draft), outcome(source, said, draft), phrases(source, draft, &siblings));
        let second = phrases.iter().skip(1).take(3).map(|other| format!("{} and {other}", phrases[0]));
        let by_input = inputs(source, said, draft)
            .into_iter()
            .map(|input| phrases.first().map_or(input.clone(), |first| format!("{first} and {input}")));
        let mut options =
            [phrases.first().cloned().unwrap_or_default()].into_iter().chain(second).chain(by_input).peekable();
        let first = options.peek().cloned().unwrap_or_default();
        let is_free = |candidate: &String| {
            titles
                .iter()
                .all(|known| (&known.subject, &known.outcome, &known.condition) != (&subject, &outcome, candidate))
        };
        let condition = options.filter(|option| option.len() < 70).find(is_free).unwrap_or(first);
        titles.push(Title { subject, outcome, condition });
    }
    titles
}

/// A function that was returned goes by the name of the one that returned it.
fn subject(draft: &Draft) -> String {
    let mut step = draft.case.last_step();
    while let Form::Invoke(on) = step.form {
        step = &draft.case.steps[on];
    }
    step.name.path.clone()
}

/// What holds in this test and in the fewest of its siblings comes first.
fn phrases(source: &Source, draft: &Draft, siblings: &[&Draft]) -> Vec<String> {
    let points = &source.woven.points;
    let sharers =
        |point: u32| siblings.iter().filter(|other| other.report.points.binary_search(&point).is_ok()).count();
    let mutant_line = draft.mutant.map(|mutant| source.woven.mutants[mutant as usize].line);
    let mut telling: Vec<u32> = draft
        .report
        .points
        .iter()
        .copied()
        .filter(|&point| !points[point as usize].phrase.is_empty() && sharers(point) < siblings.len())
        .collect();
    telling.sort_by_cached_key(|&point| {
        let known = &points[point as usize];
        let is_negative = known.phrase.contains("not ") || known.phrase.contains("has ");
        (
            mutant_line != Some(known.line),
            sharers(point),
            known.kind == PointKind::Detail,
            is_negative,
            std::cmp::Reverse(point),
        )
    });
    let mut phrases: Vec<String> = Vec::new();
    for phrase in telling.into_iter().map(|point| &points[point as usize].phrase) {
        phrases.extend((!phrases.contains(phrase)).then(|| phrase.clone()));
    }
    phrases
}

/// What the arguments and earlier steps say, for tests that take the same branches.
fn inputs(source: &Source, said: &Words, draft: &Draft) -> Vec<String> {
    let steps = &draft.case.steps;
    let arguments =
        steps.iter().rev().flat_map(|step| step.arguments.iter().rev()).filter(|argument| !argument.name.is_empty());
    let given = arguments.map(|argument| {
        format!("{} is {}", spoken(&argument.name), brief(source, said, &argument.value).unwrap_or("given".into()))
    });
    let earlier = steps[..steps.len() - 1].iter().rev().filter(|step| step.form.receiver().is_some());
    earlier.map(|step| format!("{} came first", spoken(step.name.last()))).chain(given).collect()
}

fn outcome(source: &Source, said: &Words, draft: &Draft) -> String {
    let (case, last) = (&draft.case, draft.case.steps.len() - 1);
    let is_dull = |check: &&Check| matches!(check, Check::Equals(subject, value) if value.is_nothing() && subject.root == Root::Result(last));
    let checks = || draft.facts.iter().filter(|fact| fact.is_chosen).map(|fact| &fact.check);
    let expected = draft
        .facts
        .iter()
        .find(|fact| fact.is_chosen && fact.rank == super::facts::Rank::Expected)
        .map(|fact| &fact.check);
    let Some(check) = expected.or_else(|| checks().find(|check| !is_dull(check))).or(checks().next()) else {
        return String::new();
    };
    let mock_name = |mock: usize| case.values().get(mock).map_or(String::new(), |held| spoken(&case.name_for(held)));
    match check {
        Check::Raises(class, _) => {
            format!("{} {}", said.raises, spoken(class.last()))
        }
        Check::Calls(mock, _) | Check::CallCount(mock, 1..) => format!("calls {}", mock_name(*mock)),
        Check::CallCount(mock, _) => format!("does not call {}", mock_name(*mock)),
        Check::Output(_, text) => if text.is_empty() { "prints nothing" } else { "prints" }.into(),
        Check::Logs(_) => "logs".into(),
        Check::Warns(_) => "warns".into(),
        Check::File(path, Value::Int(_)) => format!("makes {} executable", spoken(crate::paths::file_name(path))),
        Check::File(path, content) => format!(
            "{} {}",
            if content.is_nothing() { "removes" } else { "writes" },
            spoken(crate::paths::file_name(path))
        ),
        Check::Variable(name, _) => format!("sets {}", spoken(name)),
        Check::Equals(subject, _)
        | Check::Contains(subject, _)
        | Check::IsInstance(subject, _)
        | Check::IsCallable(subject) => match (&subject.root, subject.path.first()) {
            (Root::Result(step), _) if *step == last && case.last_step().form != Form::New => {
                format!(
                    "returns {}",
                    brief(source, said, &draft.report.result).unwrap_or_else(|| kind(said, &draft.report.result))
                )
            }
            (Root::Global(name), _) | (_, Some(Access::Attribute(name))) => format!("sets {}", spoken(name)),
            (Root::Value(_), _) => "changes its argument".into(),
            _ if case.last_step().form == Form::New => "is created".into(),
            _ => "changes the contents".into(),
        },
    }
}

/// The value itself, if a few words say it.
fn brief(source: &Source, said: &Words, value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => said.null.into(),
        Value::Undefined => "undefined".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number @ 0..100_000) => number.to_string(),
        Value::Int(..0) => "negative".into(),
        Value::Name(name) => spoken(name.last()),
        _ if source.secrets.has_stand_in(value) => return None,
        Value::Text(text)
            if text.len() <= 20
                && !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-".contains(c)) =>
        {
            Some(spoken(text)).filter(|said| !said.is_empty())?
        }
        _ if value.as_text().is_some_and(str::is_empty)
            || (value.items().is_some() || matches!(value, Value::Map(_))) && value.children().is_empty() =>
        {
            format!("an empty {}", kind(said, value).trim_start_matches("a ").trim_start_matches("an "))
        }
        _ => return None,
    })
}

fn kind(said: &Words, value: &Value) -> String {
    match value {
        Value::Text(_) => "a string".into(),
        Value::Bytes(_) => "bytes".into(),
        Value::Int(_) | Value::Big(_) | Value::Float(_) => "a number".into(),
        Value::List(_) => said.a_list.into(),
        Value::Tuple(_) => "a tuple".into(),
        Value::Set(_) => "a set".into(),
        Value::Map(_) => said.a_map.into(),
        Value::Function => "a function".into(),
        Value::Same(_) => "what it was given".into(),
        Value::Result(_) => "the same object".into(),
        Value::Call(call) if call.name == crate::generate::value::Name::either() => "several flags".into(),
        Value::Call(call) => spoken(call.name.last()),
        Value::Object(object) => spoken(object.class.last()),
        _ => "a value".into(),
    }
}

fn spoken(name: &str) -> String {
    words(name).filter(|word| word.is_ascii()).take(5).collect::<Vec<_>>().join(" ").to_lowercase()
}
