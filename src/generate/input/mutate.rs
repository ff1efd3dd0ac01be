//! Small random changes to a case.

use super::invent::{DEPTH, with_closing_reply};
use super::{Inventor, Kind, ValueSlot};
use crate::generate::api::{Passing, Type};
use crate::generate::case::Case;
use crate::generate::report::Report;
use crate::generate::tuning;
use crate::generate::value::{Argument, Call, Form, Name, Value, Wrapper};

const MAX_STEPS: usize = 7;
const MAX_VALUES: usize = 120;

impl Inventor<'_> {
    /// `report` is what the case did when it ran.
    pub fn mutated(&mut self, case: &Case, report: &Report) -> Case {
        let mut changed = case.clone();
        let mut wanted = [1, 1, 1, 2, 2, 3][self.rng.usize(..6)];
        for _ in 0..12 {
            let next = match self.rng.u32(..100) {
                ..tuning::CHANGE_VALUE => self.with_other_value(&changed),
                ..tuning::CHANGE_ARGUMENTS => self.with_other_arguments(&changed),
                ..tuning::CHANGE_STEPS if report.used_clock && self.chance(tuning::PAUSE_WHERE_CLOCK_IS_READ) => {
                    self.with_pause(&changed)
                }
                ..tuning::CHANGE_STEPS => self.with_other_steps(&changed),
                ..tuning::CHANGE_SHARE_VALUE => self.with_shared_value(&changed),
                ..tuning::CHANGE_SURROUNDINGS => self.with_other_surroundings(&changed, report),
                ..tuning::CHANGE_REPLACE_SPIES => Some(self.with_spies_replaced(&changed, report)),
                _ => self.with_other_patches(&changed),
            };
            if let Some(next) =
                next.filter(|next| *next != changed && next.values().len() <= MAX_VALUES.max(case.values().len()))
            {
                (changed, wanted) = (next, wanted - 1);
            }
            if wanted == 0 {
                break;
            }
        }
        changed
    }

    /// Lets the mock that a loop called without end run dry, as a stream does.
    pub fn with_last_reply(&mut self, case: &Case, report: &Report) -> Option<Case> {
        let &(position, _) = report.counts.iter().filter(|count| count.1 > MAX_STEPS).max_by_key(|entry| entry.1)?;
        let Value::Mock(replies) = case.values().get(position).copied()? else { return None };
        let longer = Some(with_closing_reply(replies.clone())).filter(|longer| longer != replies)?;
        self.note_use(self.slots(case)[position].id, &["!polled".into()]);
        Some(case.with_value(position, Value::Mock(longer)))
    }

    fn with_other_value(&mut self, case: &Case) -> Option<Case> {
        let (values, slots) = (case.values(), self.slots(case));
        let at = self.rng.choice(0..values.len())?;
        let is_patch = case.patches.iter().any(|(_, value)| std::ptr::eq(value, values[at]));
        let replies_of = |mock: &&Value| matches!(mock, Value::Mock(replies) if replies.iter().any(|reply| std::ptr::eq(reply, values[at])));
        let new = match values.iter().position(replies_of) {
            Some(mock) if self.chance(tuning::NEW_REPLY) => self.reply(&slots[mock], DEPTH - 1),
            _ if is_patch || self.chance(tuning::ALTER_INSTEAD_OF_INVENT) => self.altered(&slots[at], values[at])?,
            _ if self.chance(tuning::ILL_TYPED_CHANGE) && !slots[at].data_only => {
                self.invent(&slots[at].typed(Type::Any), 2)
            }
            _ => self.invent(&slots[at], DEPTH - 1),
        };
        Some(case.with_value(at, new))
    }

    fn altered(&mut self, slot: &ValueSlot, value: &Value) -> Option<Value> {
        let mut value = value.clone();
        let grow = self.chance(tuning::GROW);
        match &mut value {
            Value::Bool(truth) => *truth = !*truth,
            Value::Int(number) => {
                let options = [
                    number.checked_add(1),
                    number.checked_sub(1),
                    number.checked_neg(),
                    number.checked_mul(2),
                    number.checked_mul(10),
                    number.checked_mul(1000),
                    Some(*number / 2),
                ];
                *number = self.pick(&options)??;
            }
            Value::Float(number) => {
                number.0 =
                    self.pick(&[number.0 + 1.0, -number.0, number.0 * 1000.0, number.0 / 8.0, number.0.round()])?
            }
            Value::Text(text) => *text = self.altered_text(text),
            Value::Bytes(text) => *text = self.altered_text(text).replace(|c| c > '\u{ff}', ""),
            Value::List(items) | Value::Tuple(items) | Value::Set(items) if grow => {
                let item = self.pick(items).filter(|_| tuning::REPEATED_ITEM.strikes(&mut self.rng));
                let item = item.unwrap_or_else(|| self.invent(&self.item_slot(slot, items.len()), DEPTH - 2));
                items.insert(self.rng.usize(..=items.len()), item);
            }
            Value::Mock(replies) if grow || replies.len() == 1 => {
                let reply = self.reply(slot, DEPTH - 1);
                if self.chance(tuning::REPLY_REPLACES_ALL) {
                    *replies = vec![reply]
                } else {
                    replies.insert(self.rng.usize(..=replies.len()), reply)
                }
            }
            Value::List(items) | Value::Tuple(items) | Value::Set(items) | Value::Mock(items) => {
                _ = items.remove(self.rng.choice(0..items.len())?)
            }
            Value::Map(entries) if grow => {
                let known = self.usage(slot.id).keys.clone();
                let key = self
                    .pick(&known)
                    .filter(|_| !tuning::UNKNOWN_KEY.strikes(&mut self.rng))
                    .map_or_else(|| self.key(slot), Value::Text);
                entries.retain(|(known, _)| *known != key);
                entries.push((key.clone(), self.invent(&self.entry_slot(slot, &key), DEPTH - 2)));
            }
            Value::Map(entries) => _ = entries.remove(self.rng.choice(0..entries.len())?),
            Value::Fake(_, attributes) if grow => {
                let Value::Fake(_, others) = self.fake(slot, DEPTH - 1) else { return None };
                let (name, new) = self.pick(&others)?;
                attributes.retain(|(known, _)| *known != name);
                attributes.push((name, new));
            }
            Value::Fake(_, attributes) => _ = attributes.remove(self.rng.choice(0..attributes.len())?),
            Value::Call(call) => **call = self.rearranged(call)?,
            Value::Wrap(Wrapper::Json, _) if self.chance(tuning::BROKEN_JSON) => value = Value::text("not json"),
            _ => value = self.of_kind(slot, Kind::of(&value).filter(|kind| *kind != Kind::Class)?, DEPTH - 1),
        }
        Some(value)
    }

    fn with_other_arguments(&mut self, case: &Case) -> Option<Case> {
        let at = self.rng.usize(..case.steps.len()).max(self.rng.usize(..case.steps.len()));
        let mut changed = case.clone();
        changed.steps[at] = self.rearranged(&case.steps[at])?;
        Some(changed)
    }

    /// With one optional argument more or less.
    fn rearranged(&mut self, call: &Call) -> Option<Call> {
        if self.chance(tuning::DROP_ARGUMENT) {
            let at = self.rng.choice(0..call.arguments.len())?;
            return self.without_argument(call, at);
        }
        let function = self.function(call)?.clone();
        let is_free = |name: &str, passing| {
            passing == Passing::Rest || call.arguments.iter().all(|argument| argument.name != name)
        };
        let param = self
            .rng
            .choice(function.params.iter().filter(|param| is_free(&param.name, param.passing)).collect::<Vec<_>>())?;
        let added = self.argument(&function, param, DEPTH - 1);
        is_free(&added.name, param.passing).then(|| {
            let given = call.arguments.iter().cloned().chain([added]).collect();
            Call { name: call.name.clone(), ..self.arranged(&function, call.form, given) }
        })
    }

    fn with_other_steps(&mut self, case: &Case) -> Option<Case> {
        let (mut changed, count) = (case.clone(), case.steps.len());
        let on = if self.chance(tuning::STEP_ON_SAME_RECEIVER) {
            case.last_step().form.receiver().unwrap_or(count - 1)
        } else {
            self.rng.usize(..count)
        };
        let before_last = |rng: &mut fastrand::Rng| rng.usize(on + 1..=(count - 1).max(on + 1));
        match self.rng.u32(..20) {
            _ if count >= MAX_STEPS => return case.without_step(self.rng.usize(..count)),
            ..tuning::STEP_INSERT => changed.insert_step(before_last(&mut self.rng), self.step_on(case, on)?),
            ..tuning::STEP_APPEND => changed.steps.push(self.step_on(case, on)?),
            ..tuning::STEP_ASSIGN if on + 1 < count => {
                changed.insert_step(before_last(&mut self.rng), self.assignment(case, on, None)?)
            }
            ..tuning::STEP_REPEAT => {
                // Twice, as it is or with other arguments.
                let at = self.rng.usize(..count);
                let function = self.function(&case.steps[at])?.clone();
                let again = if self.chance(tuning::REPEAT_WITH_SAME_ARGUMENTS) {
                    case.steps[at].clone()
                } else {
                    Call { name: case.steps[at].name.clone(), ..self.call(&function, case.steps[at].form, DEPTH - 1) }
                };
                changed.insert_step(at + 1, again);
            }
            ..tuning::STEP_PREPEND => {
                // Module state may be what another function leaves behind.
                let function = self.pick(&self.api.functions).filter(|function| !function.name.is_private())?;
                let step = self.call(&function, Form::Function, DEPTH - 2);
                changed.insert_step(0, step);
            }
            _ => return case.without_step(self.rng.usize(..count)),
        }
        Some(changed)
    }

    fn with_pause(&mut self, case: &Case) -> Option<Case> {
        let (mut changed, wait) = (case.clone(), self.api.wait.as_ref()?);
        changed.insert_step(case.steps.len() - 1, self.call(wait, Form::Function, 1));
        (case.steps.len() > 1 && case.steps.len() < MAX_STEPS).then_some(changed)
    }

    /// Passes the same thing in two places: `add(key)` and then `remove(key)`.
    fn with_shared_value(&mut self, case: &Case) -> Option<Case> {
        let places: Vec<(usize, usize)> = case
            .steps
            .iter()
            .enumerate()
            .flat_map(|(step, call)| (0..call.arguments.len()).map(move |at| (step, at)))
            .collect();
        let ((step, at), (from_step, from)) = (self.pick(&places)?, self.pick(&places)?);
        let (mut changed, shared) = (case.clone(), &case.steps[from_step].arguments[from]);
        let declared = self.argument_slot(&case.steps[step], &case.steps[step].arguments[at]).declared;
        if step > 0 && self.chance(tuning::SHARE_EARLIER_RESULT) {
            let on = self.rng.usize(..step);
            let class = self.offers.get(&case.steps[on].name)?.class.as_ref().and_then(|class| self.class(class));
            let fits = |declared: &Type| {
                if let Type::Class(base) = declared {
                    class.is_some_and(|class| class.is_a(base))
                } else {
                    declared.admits(&Value::Result(on))
                }
            };
            changed.steps[step].arguments[at].value =
                declared.options().iter().any(fits).then_some(Value::Result(on))?;
        } else if (step, at) == (from_step, from)
            || !declared.admits(&shared.value)
            || (from_step > step && !shared.value.is_portable())
        {
            return self.with_copied_leaf(case);
        } else if shared.value.has_identity() && shared.value.is_portable() && case.steps.len() < MAX_STEPS {
            let named = match &shared.value {
                Value::Call(call) => (**call).clone(),
                value => {
                    let argument = Argument { name: shared.name.clone(), by_keyword: false, value: value.clone() };
                    Call {
                        name: Name::new("", &case.steps[from_step].name.path),
                        form: Form::Let,
                        arguments: vec![argument],
                    }
                }
            };
            changed.insert_step(0, named);
            changed.steps[step + 1].arguments[at].value = Value::Result(0);
            changed.steps[from_step + 1].arguments[from].value = Value::Result(0);
        } else {
            changed.steps[step].arguments[at].value = shared.value.clone();
        }
        Some(changed)
    }

    fn with_copied_leaf(&mut self, case: &Case) -> Option<Case> {
        let values = case.values();
        let leaves: Vec<usize> =
            (0..values.len()).filter(|&at| matches!(values[at], Value::Text(_) | Value::Int(_))).collect();
        let (from, to) = (self.pick(&leaves)?, self.pick(&leaves)?);
        (Kind::of(values[from]) == Kind::of(values[to])).then(|| case.with_value(to, values[from].clone()))
    }

    /// Provides a file or variable that the code looked for, or takes one away.
    pub fn with_other_surroundings(&mut self, case: &Case, report: &Report) -> Option<Case> {
        let mut changed = case.clone();
        let variables: Vec<&String> = report
            .variables
            .iter()
            .filter(|(name, is_ours)| *is_ours && name != "HOME")
            .map(|variable| &variable.0)
            .collect();
        let at = self.rng.choice(0..report.looked.len() + variables.len())?;
        if let Some(name) = at.checked_sub(report.looked.len()).map(|at| variables[at]) {
            changed.variables.retain(|(known, _)| known != name);
            let is_fit = !name.is_empty() && !name.contains(['=', '\0']);
            let value = if self.chance(tuning::VARIABLE_IS_A_SWITCH) {
                Value::text(self.pick(&["1", "true"])?)
            } else {
                self.invent(&ValueSlot::of_variable(name), 2)
            };
            changed.variables.extend((is_fit && self.chance(tuning::SET_VARIABLE)).then(|| (name.clone(), value)));
            return Some(changed);
        }
        let (written, role) = &report.looked[at];
        let mut path = crate::experiment::decoys::example_of(written);
        let mut is_folder = match role.as_str() {
            "folder" => true,
            "file" => self.chance(tuning::FOLDER_FOR_FILE),
            _ => self.chance(if crate::paths::file_name(&path).rfind('.').is_some_and(|dot| dot > 0) {
                tuning::FOLDER_WITH_ENDING
            } else {
                tuning::FOLDER_WITHOUT_ENDING
            }),
        };
        if role == "write" && path.contains('/') && self.chance(tuning::PARENT_OF_WRITTEN_PATH) {
            (path, is_folder) = (crate::paths::parent(&path).into(), true);
        } else if (is_folder && self.chance(tuning::ENTRY_IN_FOLDER)) || path.is_empty() {
            (path, is_folder) = (crate::paths::join(&path, &self.file_name()), self.chance(tuning::ENTRY_IS_FOLDER));
        }
        let is_fit =
            |part: &str| !matches!(part, "" | "." | "..") && part.len() < 80 && !part.contains(char::is_control);
        let is_above = |other: &str| crate::paths::is_within(&path, other);
        changed.files.retain(|(other, content)| {
            *other != path
                && (content.is_nothing() || !is_above(other))
                && (is_folder || !crate::paths::is_within(other, &path))
        });
        let content = match is_folder {
            _ if self.source.text.to_lowercase().contains("link") && self.chance(tuning::LINK_FOR_FILE) => {
                let others: Vec<&str> =
                    changed.files.iter().map(|file| file.0.as_str()).chain(["target.txt"]).collect();
                Value::text(self.pick(&others)?).wrapped(Wrapper::Path)
            }
            true => Value::Null,
            false => self.invent(&ValueSlot::of_file(&path), DEPTH - 1),
        };
        changed
            .files
            .extend((path.split('/').all(is_fit) && self.chance(tuning::MAKE_PATH)).then_some((path, content)));
        Some(changed)
    }

    fn file_name(&mut self) -> String {
        let is_name = |text: &str| text.contains('.') && text.len() > 1 && !text.contains(['/', ' ', '\\']);
        match self.constant(|known| known.as_text().is_some_and(is_name)).filter(|_| self.rng.bool()) {
            Some(Value::Text(name)) if name.starts_with('.') && self.rng.bool() => format!("notes{name}"),
            Some(Value::Text(name)) => name.replace('*', "notes"),
            _ => ["notes.txt", "app.py", "data"][self.rng.usize(..3)].into(),
        }
    }

    fn with_other_patches(&mut self, case: &Case) -> Option<Case> {
        let mut changed = case.clone();
        if self.chance(tuning::ADD_PATCH) {
            self.add_optional_patch(&mut changed)?;
        } else {
            changed.patches.remove(self.rng.choice(0..case.patches.len())?);
        }
        Some(changed)
    }
}
