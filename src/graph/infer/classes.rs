//! Members, inheritance and overrides.

use std::rc::Rc;

use super::{Inference, Question, Reach, Value, Values};
use crate::graph::link_view::Sym;

/// How many subclasses are searched for a member that their base lacks.
const MAX_SUBCLASSES: usize = 48;

#[derive(Default)]
pub struct Lineage<'a> {
    /// The class and its ancestors in the project, in the order in which members are looked up.
    pub classes: Vec<Sym>,
    /// Ancestors from outside the project, or unknown ones.
    pub foreign: Values<'a>,
}

impl<'a> Inference<'a> {
    pub fn direct_bases(&mut self, class: Sym) -> Values<'a> {
        let bases = &self.reader.symbol(class).bases;
        self.eval_all(class.file, bases)
    }

    pub fn lineage(&mut self, class: Sym) -> Rc<Lineage<'a>> {
        if let Some(known) = self.lineages.get(&class) {
            return known.clone();
        }
        self.lineages.insert(class, Rc::new(Lineage { classes: vec![class], ..Lineage::default() }));
        let (mut chain, mut foreign) = (vec![class], Vec::new());
        for base in self.direct_bases(class).iter() {
            match base.class() {
                Some(base) if self.depth < super::MAX_DEPTH => {
                    self.depth += 1;
                    let inherited = self.lineage(base);
                    self.depth -= 1;
                    // Keeping the last mention puts a shared ancestor after all its heirs, as C3 does.
                    chain.retain(|&earlier| earlier == class || !inherited.classes.contains(&earlier));
                    chain.extend(inherited.classes.iter().filter(|&&ancestor| ancestor != class));
                    foreign.push(inherited.foreign.clone());
                }
                _ if base.is_origin() || matches!(base, Value::Wrapper(_)) => {}
                _ if matches!(base, Value::External(path) if super::builtins::adds_no_members(path)) => {}
                _ => foreign.push(base.clone().into()),
            }
        }
        let lineage = Rc::new(Lineage { classes: chain, foreign: foreign.into_iter().collect() });
        self.lineages.insert(class, lineage.clone());
        lineage
    }

    pub(super) fn descendants(&mut self, class: Sym) -> Rc<[Sym]> {
        self.descendants.entry(class).or_insert_with(|| self.reader.descendants(class).into()).clone()
    }

    /// The values of `instance.name`.
    pub fn member(&mut self, class: Sym, reach: Reach, name: &'a str) -> Values<'a> {
        self.answer(Question::Member(class, reach, name), |this| {
            let lineage = this.lineage(class);
            let mut found = this.first_member(&lineage.classes, name);
            if found.is_none() && reach != Reach::Exact {
                // A mixin uses what its heirs get elsewhere, and `isinstance` narrows to a subclass.
                found = Some(this.in_subclasses(class, name, |lineage| lineage)).filter(|found| !found.is_empty());
            }
            found.unwrap_or_default().iter().map(|value| this.bind(value, class, reach)).collect()
        })
    }

    /// The values of `super().name`.
    pub(super) fn inherited(&mut self, class: Sym, name: &'a str) -> Values<'a> {
        let lineage = self.lineage(class);
        let found = self.first_member(&lineage.classes[1..], name).unwrap_or_else(|| {
            self.in_subclasses(class, name, |lineage| lineage.split(|&at| at == class).nth(1).unwrap_or_default())
        });
        found.iter().map(|value| self.bind(value, class, Reach::Receiver)).collect()
    }

    /// The methods that take the place of `class.name` in subclasses.
    pub fn overrides(&mut self, class: Sym, name: &'a str) -> Vec<Sym> {
        let descendants = self.descendants(class);
        self.reader.methods_in(&descendants, name)
    }

    /// Whether the class passes unknown attributes on to some other object.
    pub fn forwards_attributes(&mut self, class: Sym) -> bool {
        self.has_member(class, "__getattr__") || self.has_member(class, "__get__")
    }

    pub(super) fn has_member(&mut self, class: Sym, name: &str) -> bool {
        self.lineage(class).classes.iter().any(|&owner| self.reader.member(owner, name).is_some())
    }

    fn in_subclasses(&mut self, class: Sym, name: &'a str, part: impl Fn(&[Sym]) -> &[Sym]) -> Values<'a> {
        let descendants = self.descendants(class);
        let look = |&subclass: &Sym| {
            let lineage = self.lineage(subclass);
            self.first_member(part(&lineage.classes), name)
        };
        descendants.iter().take(MAX_SUBCLASSES).filter_map(look).collect()
    }

    /// A method hides those further up. An attribute that says nothing of its type does not.
    fn first_member(&mut self, classes: &[Sym], name: &str) -> Option<Values<'a>> {
        let mut found = None;
        for &owner in classes {
            let Some(var) = self.reader.member(owner, name) else { continue };
            let values = self.var(owner.file, var);
            if !values.clone().known().is_empty() {
                return Some(values);
            }
            found = Some(Value::Unknown.into());
        }
        found
    }

    fn bind(&mut self, value: &Value<'a>, class: Sym, reach: Reach) -> Values<'a> {
        match *value {
            Value::Function(function, None) => {
                let bound = Value::Function(function, Some((class, reach)));
                if self.reader.symbol(function).traits.property { self.result(&bound) } else { bound.into() }
            }
            _ => value.clone().into(),
        }
    }

    /// An attribute of a function: one attached to it, or one of what its decorator made of it.
    pub(super) fn function_attr(&mut self, function: Sym, name: &'a str) -> Values<'a> {
        if let Some(var) = self.reader.member(function, name) {
            return self.var(function.file, var);
        }
        let Some(&decorator) = self.reader.symbol(function).decorators.first() else { return Values::default() };
        let decorated = self.each(function.file, decorator, |this, decorator| this.result(decorator));
        let is_object = |value: &&Value| matches!(value, Value::Instance(..) | Value::External(_));
        decorated.iter().filter(is_object).map(|value| self.attr(value, name)).collect()
    }
}

impl Value<'_> {
    /// The project symbol that can be inherited from.
    pub fn class(&self) -> Option<Sym> {
        match *self {
            Self::Class(class, _) | Self::Instance(class, _) | Self::Function(class, _) => Some(class),
            _ => None,
        }
    }
}
