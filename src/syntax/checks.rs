//! What a test file asserts and mocks, counted in its syntax tree.

use super::tree::{Node, Tree};
use crate::language::Language;

const MOCKERS: &str = "patch patch.object Mock MagicMock AsyncMock create_autospec monkeypatch.setattr mocker.patch \
    jest.fn jest.mock jest.spyOn jest.unstable_mockModule vi.fn vi.mock vi.spyOn sinon.stub sinon.spy sinon.fake esmock";

/// The numbers of assertions and of mocks.
pub fn count_checks(text: &str, language: Language) -> Result<(usize, usize), String> {
    let tree = Tree::parse(text, language)?;
    let is_call = |node: &Node| matches!(node.kind(), "call" | "call_expression");
    let callees: Vec<&str> = tree
        .root()
        .descendants()
        .filter(is_call)
        .map(|call| call.field_text("function"))
        .filter(|callee| !callee.contains('('))
        .collect();
    let asserts = |callee: &&&str| {
        matches!(**callee, "expect" | "pytest.raises" | "pytest.warns")
            || callee.split('.').any(|part| part.starts_with("assert"))
    };
    let mocks = |callee: &&&str| {
        MOCKERS
            .split_whitespace()
            .any(|name| name == callee.trim_start_matches("unittest.").trim_start_matches("mock."))
    };
    let statements = tree.root().descendants().filter(|node| node.kind() == "assert_statement").count();
    Ok((statements + callees.iter().filter(asserts).count(), callees.iter().filter(mocks).count()))
}
