//! What a path alone says about a file.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[value(rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            _ => None,
        }
    }

    /// As `of`, and a component counts as the language of its scripts.
    pub(crate) fn of_indexed(path: &str) -> Option<Self> {
        Self::of(path).or(is_component(path).then_some(Self::TypeScript))
    }

    pub fn is_python(self) -> bool {
        self == Self::Python
    }
}

/// Whether it is a Vue or Svelte component: markup with scripts in it.
pub fn is_component(path: &str) -> bool {
    path.ends_with(".vue") || path.ends_with(".svelte")
}

/// Whether the file holds tests or supports them.
pub fn is_test_code(path: &str) -> bool {
    let mut folders = crate::paths::parent(path).split('/');
    // `test` counts at the top only: deeper down it is often a library, as `django/test` is.
    is_test_file(path)
        || path.starts_with("test/")
        || crate::paths::file_name(path) == "conftest.py"
        || folders.any(|folder| matches!(folder, "tests" | "__tests__" | "__mocks__" | "spec" | "e2e"))
}

/// Whether its path says that a file serves tests, although it may lie among the product's.
pub fn is_named_as_test_helper(path: &str) -> bool {
    let is_telling = |part: &str| {
        matches!(
            part,
            "testing"
                | "mock"
                | "mocks"
                | "stories"
                | "test-utils"
                | "test_utils"
                | "testutils"
                | "test-helpers"
                | "test_helpers"
        )
    };
    let name = crate::paths::file_name(path);
    crate::paths::parent(path).split('/').any(|folder| is_telling(folder) || folder.starts_with("tests_") || folder.ends_with("_tests") || matches!(folder, "__fixtures__" | "cypress" | ".storybook"))
        // A library's `testing.py` is for its users.
        || name.split('.').any(|part| is_telling(part) && part != "testing")
        || ["setupTests.", "mockServiceWorker.", "jest.setup.", "vitest.setup."].iter().any(|start| name.starts_with(start))
}

/// Stands in the last line of a test file that aqe has written.
pub const WRITTEN_TEST_MARK: &str = "aqe checksum ";

/// Whether a test framework would collect the file under its default settings.
pub fn is_test_file(path: &str) -> bool {
    let name = crate::paths::file_name(path);
    if let Some(stem) = name.strip_suffix(".py") {
        return stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests";
    }
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    [".test", ".spec", "-test", "-spec", ".cy"].iter().any(|suffix| stem.ends_with(suffix))
        || path.split('/').any(|folder| folder == "__tests__")
        || crate::paths::file_name(crate::paths::parent(path)) == "test"
}
