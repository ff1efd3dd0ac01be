//! Expressions that break into lines where they are too long, in the manner of the usual formatters.

#[derive(Debug, Clone, PartialEq)]
pub enum Code {
    Atom(String),
    /// Parts that follow each other directly.
    Row(Vec<Code>),
    /// Items between brackets. An opening bracket that ends in a space is padded on both sides when flat.
    List(&'static str, Vec<Code>, &'static str),
}

pub struct Style {
    pub width: usize,
    pub indent: usize,
    /// Whether a call's arguments may share one line of their own, as in Python.
    pub packs_arguments: bool,
}

/// Joins anything that turns into [`Code`].
macro_rules! code {
    ($($part:expr),+ $(,)?) => { $crate::generate::code::Code::Row(vec![$($crate::generate::code::Code::from($part)),+]) };
}
pub(crate) use code;

impl<T: Into<String>> From<T> for Code {
    fn from(text: T) -> Self {
        Self::Atom(text.into())
    }
}

impl Code {
    pub fn call(callee: impl Into<Code>, arguments: impl IntoIterator<Item = Code>) -> Self {
        Self::Row(vec![callee.into(), Self::List("(", arguments.into_iter().collect(), ")")])
    }

    pub fn flat(&self) -> String {
        let mut out = String::new();
        self.write_flat(&mut out);
        out
    }

    /// The code from column `margin`, without a final line break.
    pub fn lay_out(&self, margin: usize, style: &Style) -> String {
        let mut out = " ".repeat(margin);
        self.write(&mut out, margin, 0, style);
        out
    }

    fn write_flat(&self, out: &mut String) {
        match self {
            Self::Atom(text) => out.push_str(text),
            Self::Row(parts) => parts.iter().for_each(|part| part.write_flat(out)),
            Self::List(open, items, close) if items.is_empty() => out.extend([open.trim_end(), close.trim_start()]),
            Self::List(open, items, close) => {
                out.push_str(open);
                for (at, item) in items.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { ", " });
                    item.write_flat(out);
                }
                out.push_str(close);
            }
        }
    }

    fn parts<'c>(&'c self, all: &mut Vec<&'c Code>) {
        if let Self::Row(parts) = self { parts.iter().for_each(|part| part.parts(all)) } else { all.push(self) }
    }

    /// `after` is the width of what must follow on the same line.
    fn write(&self, out: &mut String, margin: usize, after: usize, style: &Style) {
        let mut parts = Vec::new();
        self.parts(&mut parts);
        let widths: Vec<usize> = parts.iter().map(|part| part.flat().chars().count()).collect();
        let is_list = |at: &usize| matches!(parts[*at], Self::List(_, items, _) if !items.is_empty());
        for (at, part) in parts.iter().enumerate() {
            let column = out.rsplit('\n').next().unwrap_or_default().chars().count();
            // A later list can break instead, if it has more to gain than a short word.
            let next = (at + 1..parts.len()).filter(is_list).find(|&position| widths[position] > 20);
            let rest = next.map_or(widths[at + 1..].iter().sum::<usize>() + after, |next| {
                widths[at + 1..next].iter().sum::<usize>() + 1
            });
            match part {
                Self::List(open, items, close) if !items.is_empty() && column + widths[at] + rest > style.width => {
                    Self::write_broken(out, (open, items, close), margin, style);
                }
                _ => part.write_flat(out),
            }
        }
    }

    fn write_broken(out: &mut String, (open, items, close): (&str, &[Code], &str), margin: usize, style: &Style) {
        let (inner, packed) = (margin + style.indent, Self::List("", items.to_vec(), "").flat());
        let is_hugged = matches!(items, [Self::List(..)]) && open == "(" && !style.packs_arguments;
        out.push_str(open.trim_end());
        if is_hugged {
            items[0].write(out, margin, style.width, style);
            return out.push_str(close);
        }
        if style.packs_arguments && open == "(" && close == ")" && inner + packed.chars().count() <= style.width {
            out.push_str(&format!("\n{:inner$}{packed}", ""));
        } else {
            for item in items {
                out.push_str(&format!("\n{:inner$}", ""));
                item.write(out, inner, 1, style);
                out.push(',');
            }
        }
        out.push_str(&format!("\n{:margin$}{}", "", close.trim_start_matches([' ', ','])));
    }
}

/// Hands out names that are not yet taken.
#[derive(Debug, Default, Clone)]
pub struct Namer(std::collections::BTreeSet<String>);

impl Namer {
    pub fn reserve(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.0.extend(names.into_iter().map(Into::into));
    }

    /// The first free one of `wishes`, or the first with a number.
    pub fn pick(&mut self, wishes: &[String], separator: &str) -> String {
        let numbered = (2..).map(|number| format!("{}{separator}{number}", wishes[0]));
        let mut candidates = wishes.iter().cloned().chain(numbered);
        candidates.find(|name| self.0.insert(name.clone())).expect("numbers do not run out")
    }
}
