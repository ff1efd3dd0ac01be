//! What the user's interpreter says about itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::project::{python, versions};

const QUESTION: &str = "import json, site, sys; from importlib.util import find_spec; \
    print(json.dumps([sys.executable, sys.version_info[:2], [sys.prefix, sys.base_prefix], sys.path[1:], site.getuserbase(), \
    find_spec('_pytest') and __import__('_pytest').__version__]))";

pub struct Interpreter {
    /// The program itself, where the user's is a script that starts it.
    pub executable: PathBuf,
    /// All that it imports from.
    pub folders: Vec<PathBuf>,
    /// What it needs in an environment that is otherwise empty.
    pub variables: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Answer(PathBuf, (u32, u32), Vec<PathBuf>, Vec<PathBuf>, String, Option<String>);

impl Interpreter {
    pub fn find(asked: Option<&Path>, file: &Path, root: &Path) -> Result<Self> {
        let program = python::interpreter(asked, file)?;
        // From the top folder, so that no file of the project stands in for a standard module.
        let output = Command::new(&program).args(["-c", QUESTION]).current_dir("/").env("PYENV_DIR", root).output();
        let answer = output.ok().and_then(|output| {
            serde_json::from_slice(output.stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?).ok()
        });
        let Some(Answer(executable, (3, 9..), prefixes, path, user_base, pytest)) = answer else {
            versions::of_python(&program)?;
            return Err(Error::Infrastructure(format!(
                "{} is not Python 3.9 or later; name one with --python",
                program.display()
            )));
        };
        pytest.map(|version| versions::accept("pytest", version)).transpose()?;
        let is_apart =
            |folder: &PathBuf| !folder.starts_with(root) || prefixes.iter().any(|prefix| folder.starts_with(prefix));
        let folders = path
            .iter()
            .filter(|folder| is_apart(folder))
            .chain(&prefixes)
            .cloned()
            .chain(executable.canonicalize())
            .collect();
        let inherited = ["PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| {
            let absolute = std::env::split_paths(&std::env::var_os(name)?)
                .filter_map(|entry| std::path::absolute(entry).ok())
                .collect::<Vec<_>>();
            Some((name.to_owned(), std::env::join_paths(absolute).ok()?.into_string().ok()?))
        });
        Ok(Self { executable, folders, variables: inherited.chain([("PYTHONUSERBASE".into(), user_base)]).collect() })
    }

    /// Whether a top-level package is installed. It starts the interpreter, so ask last.
    pub fn has(&self, package: &str) -> bool {
        let question = "import sys; from importlib.util import find_spec; sys.exit(not find_spec(sys.argv[1]))";
        let answer = Command::new(&self.executable).args(["-c", question, package]).current_dir("/").output();
        answer.is_ok_and(|output| output.status.success())
    }
}
