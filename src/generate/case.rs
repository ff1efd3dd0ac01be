//! A case: set-up, patches and calls, as data.

use super::value::{Call, Value};

#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub struct Case {
    /// By path in the test's temporary folder, which is also its working folder and home.
    /// Null makes a folder, and a path a link.
    pub files: Vec<(String, Value)>,
    pub variables: Vec<(String, Value)>,
    /// What stands in for a name while the steps run.
    pub patches: Vec<(String, Value)>,
    /// The last is the one under test.
    pub steps: Vec<Call>,
}

impl Case {
    /// Every value, each before those inside it. Checks refer to values by their position in this list.
    pub fn values(&self) -> Vec<&Value> {
        fn collect<'v>(value: &'v Value, all: &mut Vec<&'v Value>) {
            all.push(value);
            value.children().into_iter().for_each(|child| collect(child, all));
        }
        let mut all = Vec::new();
        self.outermost().for_each(|value| collect(value, &mut all));
        all
    }

    pub fn outermost(&self) -> impl Iterator<Item = &Value> {
        let named = self.files.iter().chain(&self.variables).chain(&self.patches).map(|(_, value)| value);
        named.chain(self.steps.iter().flat_map(|step| &step.arguments).map(|argument| &argument.value))
    }

    pub fn last_step(&self) -> &Call {
        self.steps.last().expect("a case has a step")
    }

    /// How many patches it has, and mocks outside those.
    pub fn mocks(&self) -> usize {
        let unpatched = Self { patches: Vec::new(), ..self.clone() };
        self.patches.len() + unpatched.values().iter().filter(|value| matches!(value, Value::Mock(_))).count()
    }

    /// What one of its own values is passed or kept as.
    pub fn name_for(&self, value: &Value) -> String {
        let values = self.values();
        let is_it = |other: &Value| {
            std::ptr::eq(other, value) || matches!(other, Value::Wrap(_, inner) if std::ptr::eq(&**inner, value))
        };
        let calls = values.iter().filter_map(|value| if let Value::Call(call) = value { Some(&**call) } else { None });
        let arguments = self
            .steps
            .iter()
            .chain(calls)
            .flat_map(|call| &call.arguments)
            .map(|argument| (&argument.name, &argument.value));
        let attributes =
            values.iter().filter_map(|value| if let Value::Fake(_, all) = value { Some(all) } else { None }).flatten();
        let named = arguments
            .chain(attributes.chain(&self.patches).map(|(name, value)| (name, value)))
            .find(|(_, other)| is_it(other));
        match (named, value) {
            (Some((name, _)), _) if !name.is_empty() => name.rsplit(['.', '#']).next().unwrap_or(name).into(),
            (_, Value::Call(call)) => call.name.last().into(),
            (_, Value::Mock(_) | Value::Echo) => "callback".into(),
            _ => "item".into(),
        }
    }

    /// Whether changes are looked for in one of its own values: in what the steps are given directly.
    pub(crate) fn is_tracked(&self, value: &Value) -> bool {
        let is_passed =
            self.steps.iter().flat_map(|step| &step.arguments).any(|argument| std::ptr::eq(&argument.value, value));
        is_passed && !matches!(value, Value::Mock(_) | Value::Echo)
    }

    pub(crate) fn has_patch(&self, target: &str) -> bool {
        self.patches.iter().any(|(known, _)| known == target)
    }

    pub(crate) fn has_spy(&self) -> bool {
        self.outermost().any(|value| value.any(&|test| matches!(test, Value::Spy(..))))
    }

    /// A copy with another value at a position of [`Self::values`].
    pub(crate) fn with_value(&self, position: usize, value: Value) -> Self {
        let (mut case, mut value, mut at) = (self.clone(), Some(value), 0);
        case.edit(&mut |old| {
            if let Some(new) = value.take_if(|_| at == position) {
                *old = new;
            }
            at += 1;
        });
        case
    }

    /// Visits the values in the order of [`Self::values`].
    pub(crate) fn edit(&mut self, change: &mut impl FnMut(&mut Value)) {
        fn visit(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
            change(value);
            value.children_mut().into_iter().for_each(|child| visit(child, change));
        }
        let named = self.files.iter_mut().chain(&mut self.variables).chain(&mut self.patches).map(|(_, value)| value);
        let passed = self.steps.iter_mut().flat_map(|step| &mut step.arguments).map(|argument| &mut argument.value);
        named.chain(passed).for_each(|value| visit(value, change));
    }

    pub(crate) fn uses_result(&self, step: usize) -> bool {
        self.steps.iter().any(|later| later.form.receiver() == Some(step))
            || self.outermost().any(|value| value.any(&|test| *test == Value::Result(step)))
    }

    pub(crate) fn insert_step(&mut self, at: usize, step: Call) {
        self.renumber(|position| if position >= at { position + 1 } else { position });
        self.steps.insert(at, step);
    }

    /// `None` if a later step needs it.
    pub(crate) fn without_step(&self, at: usize) -> Option<Self> {
        (self.steps.len() > 1 && !self.uses_result(at)).then(|| {
            let mut case = self.clone();
            case.steps.remove(at);
            case.renumber(|position| if position > at { position - 1 } else { position });
            case
        })
    }

    fn renumber(&mut self, new: impl Fn(usize) -> usize) {
        self.steps.iter_mut().filter_map(|step| step.form.receiver_mut()).for_each(|step| *step = new(*step));
        self.edit(&mut |value| {
            if let Value::Result(step) = value {
                *step = new(*step);
            }
        });
    }
}

/// Finds the position of one of a case's own values.
pub(crate) struct Positions<'c>(pub Vec<&'c Value>);

impl Positions<'_> {
    pub fn of(&self, value: &Value) -> Option<usize> {
        self.0.iter().position(|known| std::ptr::eq(*known, value))
    }
}
