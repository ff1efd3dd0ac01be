//! How each framework says the same thing.

use super::Setup;
use super::imports::{Imports, WHOLE};
use super::literal::string;
use crate::generate::code::{Code, code};
use crate::project::Framework;

/// What a mock does when it is called.
pub enum Reply {
    Returns(Code),
    Throws(Code),
    /// Calls the function that it is given with this array of arguments.
    CallsBack(Code),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    Same,
    Deep,
    Close,
}

impl Setup {
    pub(super) fn is_mocha(&self) -> bool {
        self.framework == Framework::Mocha
    }

    /// Whether this is a jest from before that version, which lacks what came with it.
    pub(super) fn is_jest_before(&self, version: [u32; 2]) -> bool {
        self.framework == Framework::Jest && self.version[..] < version[..]
    }

    /// `describe`, `it`, `expect` and the hooks, imported where they are no globals.
    pub(super) fn global(&self, imports: &mut Imports, name: &str) -> String {
        match self.framework {
            Framework::Vitest => imports.tool("vitest", name, name),
            Framework::Jest if self.is_esm || self.is_typescript => imports.tool("@jest/globals", name, name),
            _ => name.into(),
        }
    }

    /// `vi`, `jest` or `sinon`.
    pub(super) fn mocker(&self, imports: &mut Imports) -> String {
        match self.framework {
            Framework::Mocha => imports.tool("sinon", WHOLE, "sinon"),
            Framework::Vitest => self.global(imports, "vi"),
            _ => self.global(imports, "jest"),
        }
    }

    /// `None` where the tests use `node:assert`.
    fn expect(&self, imports: &mut Imports, actual: &Code) -> Option<Code> {
        let expect = match (self.is_mocha(), self.has_chai) {
            (true, false) => return None,
            (true, true) => imports.tool("chai", "expect", "expect"),
            _ => self.global(imports, "expect"),
        };
        Some(Code::call(expect, [actual.clone()]))
    }

    fn assert(imports: &mut Imports, method: &str, arguments: impl IntoIterator<Item = Code>) -> Code {
        Code::call(format!("{}.{method}", imports.tool("node:assert/strict", WHOLE, "assert")), arguments)
    }

    pub(super) fn compare(&self, imports: &mut Imports, actual: Code, expected: Code, likeness: Likeness) -> Code {
        let Some(expect) = self.expect(imports, &actual) else {
            return match likeness {
                Likeness::Close => {
                    Self::assert(imports, "ok", [code!["Math.abs(", actual, " - ", expected, ") < 1e-6"]])
                }
                _ => Self::assert(
                    imports,
                    if likeness == Likeness::Same { "equal" } else { "deepEqual" },
                    [actual, expected],
                ),
            };
        };
        let (matcher, precision) = match (self.is_mocha(), likeness, expected.flat().as_str()) {
            (true, Likeness::Close, _) => (".to.be.closeTo", Some("1e-6")),
            (true, Likeness::Same, text) if text != "NaN" => (".to.equal", None),
            (true, ..) => (".to.deep.equal", None),
            (_, _, "undefined") => return code![expect, ".toBeUndefined()"],
            (_, _, "null") => return code![expect, ".toBeNull()"],
            (_, Likeness::Close, _) => (".toBeCloseTo", Some("6")),
            (_, Likeness::Same, _) => (".toBe", None),
            _ => (".toStrictEqual", None),
        };
        Code::call(code![expect, matcher], [expected].into_iter().chain(precision.map(Code::from)))
    }

    pub(super) fn is_instance(&self, imports: &mut Imports, actual: Code, class: Code) -> Code {
        match self.expect(imports, &actual) {
            Some(expect) => Code::call(
                code![expect, if self.is_mocha() { ".to.be.instanceOf" } else { ".toBeInstanceOf" }],
                [class],
            ),
            None => Self::assert(imports, "ok", [code![actual, " instanceof ", class]]),
        }
    }

    pub(super) fn contains(&self, imports: &mut Imports, actual: Code, part: &str) -> Code {
        let part = [string(part).into()];
        match self.expect(imports, &actual) {
            Some(expect) => Code::call(code![expect, if self.is_mocha() { ".to.include" } else { ".toContain" }], part),
            None => Self::assert(imports, "ok", [Code::call(code![actual, ".includes"], part)]),
        }
    }

    /// By its message if it has one, which says more than its class.
    pub(super) fn throws(
        &self,
        imports: &mut Imports,
        call: Code,
        is_async: bool,
        class: impl FnOnce(&mut Imports) -> String,
        message: Option<&str>,
    ) -> Code {
        let action = if is_async { call } else { code!["() => ", call] };
        if self.is_mocha() && (is_async || !self.has_chai) {
            let escaped = |text: &str| {
                let parts = text.split(|c: char| c.is_control() || c > '\u{2000}');
                parts.map(crate::run::escaped).collect::<Vec<_>>().join("[^]")
            };
            let expected = message.map_or_else(|| class(imports), |text| format!("/{}/u", escaped(text)));
            return code![
                if is_async { "await " } else { "" },
                Self::assert(imports, if is_async { "rejects" } else { "throws" }, [action, expected.into()])
            ];
        }
        let expect = self.expect(imports, &action).unwrap_or(action);
        let (before, matcher) = if self.is_mocha() {
            ("", ".to.throw")
        } else if is_async {
            ("await ", ".rejects.toThrow")
        } else {
            ("", ".toThrow")
        };
        Code::call(code![before, expect, matcher], [message.map_or_else(|| class(imports), string).into()])
    }

    pub(super) fn call_count(&self, imports: &mut Imports, mock: &str, count: usize) -> Code {
        let expect = if self.is_mocha() { None } else { self.expect(imports, &mock.into()) };
        match (expect, count) {
            (None, 0) => format!("{}.assert.notCalled({mock})", self.mocker(imports)).into(),
            (None, _) => format!("{}.assert.callCount({mock}, {count})", self.mocker(imports)).into(),
            (Some(expect), 0) => code![expect, ".not.toHaveBeenCalled()"],
            (Some(expect), _) => code![expect, format!(".toHaveBeenCalledTimes({count})")],
        }
    }

    pub(super) fn calls(&self, imports: &mut Imports, mock: &str, calls: Vec<Vec<Code>>) -> Vec<Code> {
        if !self.is_mocha() {
            let all = Code::List("[", calls.into_iter().map(|call| Code::List("[", call, "]")).collect(), "]");
            return vec![Code::call(format!("{}({mock}.mock.calls).toEqual", self.global(imports, "expect")), [all])];
        }
        let sinon = self.mocker(imports);
        let check = |name: &str, subject: String, call: Vec<Code>| {
            Code::call(format!("{sinon}.assert.{name}"), [subject.into()].into_iter().chain(call))
        };
        match <[_; 1]>::try_from(calls) {
            Ok([only]) => vec![check("calledOnceWithExactly", mock.into(), only)],
            Err(calls) => {
                let count = self.call_count(imports, mock, calls.len());
                [count]
                    .into_iter()
                    .chain(
                        calls
                            .into_iter()
                            .enumerate()
                            .map(|(at, call)| check("calledWithExactly", format!("{mock}.getCall({at})"), call)),
                    )
                    .collect()
            }
        }
    }

    pub(super) fn anything(&self, imports: &mut Imports) -> String {
        if self.is_mocha() {
            format!("{}.match.any", self.mocker(imports))
        } else {
            format!("{}.anything()", self.global(imports, "expect"))
        }
    }

    pub(super) fn new_mock(&self, imports: &mut Imports) -> String {
        let typed =
            if self.is_typescript && self.framework == Framework::Jest { "<(...args: any[]) => any>" } else { "" };
        format!("{}.{}{typed}()", self.mocker(imports), if self.is_mocha() { "stub" } else { "fn" })
    }

    /// The mock, told to give the replies in turn. The result is the mock again.
    pub(super) fn replying(&self, mock: Code, replies: Vec<Reply>, is_async: bool) -> Code {
        let (count, types) = (replies.len(), if self.is_typescript { ": any[]" } else { "" });
        let add = |code: Code, (at, reply): (usize, Reply)| {
            let (jest, sinon, argument) = match (reply, is_async) {
                (Reply::Returns(value), false) if count == 1 && value.flat() == "undefined" => return code,
                (Reply::Returns(value), false) => ("mockReturnValue", "returns", value),
                (Reply::Returns(value), true) => ("mockResolvedValue", "resolves", value),
                (Reply::Throws(error), true) => ("mockRejectedValue", "rejects", error),
                (Reply::Throws(error), false) if self.is_mocha() => ("", "throws", error),
                (Reply::Throws(error), false) => ("mockImplementation", "", code!["() => { throw ", error, "; }"]),
                (Reply::CallsBack(passed), _) => {
                    let passed = if let Code::List(_, items, _) = passed { items } else { vec![code!["...", passed]] };
                    (
                        "mockImplementation",
                        "callsFake",
                        Code::call(format!("(...args{types}) => void args[args.length - 1]"), passed),
                    )
                }
            };
            match (self.is_mocha(), count) {
                (true, 1) => Code::call(code![code, format!(".{sinon}")], [argument]),
                (true, _) => Code::call(code![code, format!(".onCall({at}).{sinon}")], [argument]),
                _ => {
                    Code::call(code![code, format!(".{jest}{}", if at + 1 < count { "Once" } else { "" })], [argument])
                }
            }
        };
        replies.into_iter().enumerate().fold(mock, add)
    }

    /// `method` is vitest's name for it.
    pub(super) fn timers(&self, imports: &mut Imports, method: &str) -> String {
        match (self.is_mocha(), method) {
            (true, "advanceTimersByTime") => "clock.tick".into(),
            (true, _) => format!("clock.{}", method.replace("Timers", "")),
            _ => format!("{}.{method}", self.mocker(imports)),
        }
    }
}
