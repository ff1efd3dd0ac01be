use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

pub const REPO: &str = env!("CARGO_MANIFEST_DIR");

pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| install(&[]));
/// The oldest and the newest version of each framework, with a Python and a Node of their time.
pub static OLDEST: LazyLock<PathBuf> = LazyLock::new(|| install(&["oldest"]));
pub static NEWEST: LazyLock<PathBuf> = LazyLock::new(|| install(&["newest"]));

fn install(set: &[&str]) -> PathBuf {
    Ran::from(Command::new(format!("{REPO}/scripts/tools")).args(set).output().unwrap()).ok().stdout.trim().into()
}

/// The project once on the oldest tools, and once on the newest.
pub fn on_each_version(files: &str) -> impl Iterator<Item = Sample> {
    [&OLDEST, &NEWEST].into_iter().map(|tools| Sample::of(files).on(tools))
}

/// A project in a temporary folder.
pub struct Sample {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub tools: &'static LazyLock<PathBuf>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sample {
    /// From files that each start with a line `--- path`.
    pub fn of(files: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Spaces and accents, as in real paths.
        let sample =
            Self { root: folder.path().canonicalize().unwrap().join("my projét"), _folder: folder, tools: &TOOLS };
        fs::create_dir_all(sample.root.join(".git")).unwrap();
        sample.add(files);
        sample
    }

    pub fn add(&self, files: &str) {
        for file in format!("\n{files}").split("\n--- ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap_or((file, ""));
            self.write(path, format!("{text}\n"));
        }
    }

    pub fn fixture(name: &str) -> Self {
        let sample = Self::of("");
        Ran::from(
            Command::new("cp").arg("-R").arg(format!("{REPO}/fixtures/{name}/.")).arg(&sample.root).output().unwrap(),
        )
        .ok();
        sample
    }

    pub fn on(self, tools: &'static LazyLock<PathBuf>) -> Self {
        println!("on {}", tools.display());
        Self { tools, ..self }.with_node_modules()
    }

    pub fn with_node_modules(self) -> Self {
        std::os::unix::fs::symlink(self.tools.join("node_modules"), self.root.join("node_modules")).unwrap();
        self
    }

    /// A place beside the project.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.with_file_name(name)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        // `+` stands for a space inside an argument.
        command.args(arguments.split_whitespace().map(|it| it.replace('+', " "))).current_dir(&self.root);
        command.env("VIRTUAL_ENV", self.tools.join("venv")).env_remove("AQE_STATE_DIR").env_remove("CI");
        let path = format!("{}:{}", self.tools.join("runtimes/bin").display(), std::env::var("PATH").unwrap());
        // Users have Python's bytecode cache on.
        command.env("PATH", path).env_remove("PYTHONDONTWRITEBYTECODE");
        // These two change every run that has them, so a test that wants them asks for them.
        if !self.root.join("with-all-plugins").exists() {
            command.env("PYTEST_ADDOPTS", "-p no:randomly -p no:dependency");
        }
        command
    }

    /// Whether a command of the project's own passes, such as `pytest` or `npm test`.
    pub fn passes(&self, line: &str) -> bool {
        let programs = format!("PATH=\"$VIRTUAL_ENV/bin:$PWD/node_modules/.bin:$PATH\"; {line}");
        let ran = Ran::from(self.command("sh", "-c").arg(programs).output().unwrap());
        println!("{line}: {}{}", ran.stdout, ran.stderr);
        ran.code == Some(0)
    }

    /// Each test of a run that ends with this code, as `name status`, sorted.
    #[track_caller]
    pub fn outcomes(&self, flags: &str, code: i32) -> Vec<String> {
        outcomes(&self.aqe(&format!("run -F json {flags}")).exits(code, "").json())
    }

    pub fn commit(&self) {
        for arguments in ["init -qb main", "add .", "-c user.name=a -c user.email=a@example.com commit -qm start"] {
            Ran::from(self.command("git", arguments).output().unwrap()).ok();
        }
    }

    pub fn aqe_command(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_aqe"), arguments)
    }

    pub fn aqe(&self, arguments: &str) -> Ran {
        self.aqe_command(arguments).output().unwrap().into()
    }

    pub fn json(&self, arguments: &str) -> Json {
        self.aqe(&format!("{arguments} -F json")).ok().json()
    }

    pub fn pytest(&self, arguments: &str) -> Ran {
        self.command(self.tools.join("venv/bin/pytest"), arguments).output().unwrap().into()
    }

    pub fn node_tool(&self, name: &str, arguments: &str) -> Ran {
        let mut command = self.command(self.tools.join("node_modules/.bin").join(name), arguments);
        command.env("NODE_OPTIONS", "--experimental-vm-modules").output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0, "")
    }

    #[track_caller]
    pub fn exits(self, code: i32, saying: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stderr.contains(saying),
            "{:?}\n{}\n{}",
            self.code,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// Each test as `name status`, sorted.
pub fn outcomes(report: &Json) -> Vec<String> {
    let line = |it: &Json| format!("{} {}", it["name"].as_str().unwrap(), it["status"].as_str().unwrap());
    let mut lines: Vec<String> = report["tests"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// One field of each item, or the items themselves.
pub fn column(list: &Json, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it.get(field).unwrap_or(it).as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The processes whose command lines or folders name the path.
pub fn processes_in(path: &Path) -> Vec<PathBuf> {
    let is_in = |process: &PathBuf| {
        let line = fs::read(process.join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains(path.to_str().unwrap())
            || fs::read_link(process.join("cwd")).is_ok_and(|it| it.starts_with(path))
    };
    fs::read_dir("/proc").unwrap().flatten().map(|it| it.path()).filter(is_in).collect()
}

pub fn signal(child: &std::process::Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
