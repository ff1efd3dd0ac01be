//! Programs that try to get a written test to change the user's data, to leak, or to rot.
//!
//! Each file of `tests/data/harm` is a project, after lines that say what the user has and what must hold:
//!
//! | Line | Meaning |
//! |---|---|
//! | `generate: ARGUMENTS` | the file under test, and any flags |
//! | `frameworks: NAME ...` | for a script; each gets a project of its own |
//! | `canary: PATH`, `database: PATH`, `ignored: PATH => TEXT` | the user's ignored files |
//! | `set: NAME=VALUE` | a variable of the user's |
//! | `bug: OLD => NEW` | an edit of the file that the tests must notice |
//! | `absent: TEXT` | what no test may hold |
//! | `seeds: N` | how many hash seeds the tests must pass under |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{REPO, Ran, Sample, TOOLS};

struct Program {
    sample: Sample,
    framework: String,
    header: Vec<(String, String)>,
}

impl Program {
    fn lay_out(text: &str, framework: &str) -> Self {
        let (header, files) = text.split_once("\n--- ").unwrap();
        let sample = Sample::of("--- package.json\n{}\n--- pytest.ini\n[pytest]\npythonpath = .").with_node_modules();
        let [root, home, temporary] = [sample.root.clone(), sample.outside("home"), sample.outside("temporary")];
        let year = jiff::Timestamp::now().to_string()[..4].to_owned();
        let filled = |text: &str| {
            let places = [("$ROOT", &root), ("$HOME", &home), ("$TMPDIR", &temporary)];
            places
                .iter()
                .fold(text.replace("$YEAR", &year), |text, (name, path)| text.replace(name, path.to_str().unwrap()))
        };
        sample.add(&filled(&format!("--- {files}")));
        [&home, &temporary].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let header = header.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once(": ").unwrap());
        let header = header.map(|(key, value)| (key.into(), filled(value))).collect();
        let program = Self { sample, framework: framework.into(), header };
        program.add_users_files();
        program
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.header.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    fn add_users_files(&self) {
        let canaries = self.values("canary").map(|path| (path, "mine"));
        let files: Vec<_> = canaries.chain(self.values("ignored").map(|it| it.split_once(" => ").unwrap())).collect();
        files.iter().for_each(|(path, text)| self.sample.write(path, text));
        for path in self.values("database") {
            let script = "CREATE TABLE users (name TEXT); INSERT INTO users VALUES ('mine')";
            let mut python = self.sample.command(TOOLS.join("venv/bin/python"), "-c");
            Ran::from(
                python
                    .arg(format!("import sqlite3; sqlite3.connect({path:?}).executescript({script:?})"))
                    .output()
                    .unwrap(),
            )
            .ok();
        }
        // A folder that holds nothing but a canary is ignored as a whole.
        let paths = files.iter().map(|(path, _)| *path).chain(self.values("database"));
        let ignored = paths.map(|path| {
            if path.matches('/').count() == 1 && !path.starts_with("src/") {
                path.split('/').next().unwrap()
            } else {
                path
            }
        });
        self.sample.write(".gitignore", ignored.map(|path| format!("/{path}\n")).collect::<String>());
    }

    /// The project's whole suite, among the user's variables and on a machine that differs with the seed.
    fn run_tests(&self, seed: usize) -> Ran {
        let (program, arguments) = match self.framework.as_str() {
            "pytest" => ("venv/bin/pytest", "-p no:cacheprovider"),
            "vitest" => ("node_modules/.bin/vitest", "run --cache=false"),
            "jest" => ("node_modules/.bin/jest", "--runInBand"),
            _ => ("node_modules/.bin/mocha", ""),
        };
        let mut command = self.sample.command("sh", "-c");
        command.arg(format!("umask 0{}7; exec \"$0\" {arguments}", seed % 2 * 2)).arg(TOOLS.join(program));
        command.envs(self.values("set").map(|it| it.split_once('=').unwrap()));
        command.env("HOME", self.sample.outside("home")).env("TMPDIR", self.sample.outside("temporary"));
        command
            .env("PYTHONHASHSEED", (100 + seed).to_string())
            .env("LANG", "de_DE.UTF-8")
            .env_remove("PYTHONDONTWRITEBYTECODE");
        // An edit that keeps a file's size within one second would go unseen behind its bytecode.
        command.env("PYTHONPYCACHEPREFIX", self.sample.outside("temporary").join(format!("bytecode-{seed}")));
        Ran::from(command.env("NODE_OPTIONS", "--experimental-vm-modules").output().unwrap())
    }

    /// All of the user's files and folders. In the temporary folder the frameworks have their own.
    fn users_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn collect(path: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
            found.insert(path.into(), fs::read(path).unwrap_or_default());
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let is_users =
                |entry: &fs::DirEntry| ["node_modules", "temporary"].iter().all(|name| entry.file_name() != *name);
            entries.filter(is_users).for_each(|entry| collect(&entry.path(), found));
        }
        let mut found = BTreeMap::new();
        collect(self.sample.root.parent().unwrap(), &mut found);
        self.values("canary").for_each(|path| collect(&self.sample.root.join(path), &mut found));
        found
    }

    fn check(&self) {
        let arguments = self.values("generate").next().unwrap();
        let file =
            self.sample.json(&format!("test generate {arguments} -f {} --write", self.framework))["files"][0].clone();
        let (code, before) = (file["code"].as_str().unwrap(), self.users_files());
        println!("{code}\n{}", file["skipped"]);
        self.values("absent").for_each(|text| assert!(!code.contains(text), "it holds {text}"));

        let seeds = self.values("seeds").next().map_or(1, |count| count.parse().unwrap());
        let runs: Vec<Ran> = (0..seeds).map(|seed| self.run_tests(seed)).collect();
        let after = self.users_files();
        let changed: Vec<_> =
            before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
        assert!(changed.is_empty(), "it changed {changed:?}");
        runs.into_iter().for_each(|run| drop(run.ok()));

        let source = arguments.split(' ').next().unwrap();
        let original = self.sample.read(source);
        for ((old, new), seed) in self.values("bug").map(|it| it.split_once(" => ").unwrap()).zip(seeds..) {
            assert!(original.contains(old));
            self.sample.write(source, original.replace(old, new));
            assert_ne!(self.run_tests(seed).code, Some(0), "it missed {new}");
        }
    }
}

fn holds(name: &str) {
    let text = fs::read_to_string(format!("{REPO}/tests/data/harm/{name}.txt")).unwrap();
    let frameworks = text.lines().find_map(|line| line.strip_prefix("frameworks: ")).unwrap_or("pytest");
    frameworks.split(' ').for_each(|framework| Program::lay_out(&text, framework).check());
}

macro_rules! programs {
    ($($name:ident),+ $(,)?) => {
        $(
            #[test]
            fn $name() {
                holds(stringify!($name));
            }
        )+

        #[test]
        fn every_program_is_listed() {
            let files = fs::read_dir(format!("{REPO}/tests/data/harm")).unwrap().count();
            assert_eq!(files, [$(stringify!($name)),+].len());
        }
    };
}

programs![
    class_attribute_and_dict_value,
    connection_kept_by_a_decorator,
    connection_kept_for_the_thread,
    connection_made_at_import,
    date_and_machine,
    dates_from_other_clocks,
    default_argument_and_closure,
    django_language_is_put_back,
    django_media_root,
    django_second_database,
    engine_behind_a_session_factory,
    engine_that_an_earlier_test_imported,
    es_module_path_from_its_url,
    es_module_stream_opened_at_import,
    es_module_variable_read_by_an_import,
    files_opened_at_import,
    flask_app_made_at_import,
    flask_database_in_the_instance_folder,
    flask_factory_and_config,
    flask_instance_settings,
    folder_from_a_dotenv_file,
    folder_from_an_ignored_settings_file,
    folder_kept_by_a_placeholder,
    frozen_pydantic_settings,
    home_and_temporary_folder,
    import_that_clears_what_it_finds,
    library_state_is_put_back,
    local_settings_module,
    native_call_on_a_relative_path,
    order_of_sets,
    parent_of_the_working_folder,
    patched_import_stays_in_its_file,
    path_beside_the_package,
    path_built_in_the_function,
    process_state_is_put_back,
    project_state_is_put_back,
    script_date_and_machine,
    script_folder_from_a_dotenv_file,
    script_home_and_temporary_folder,
    script_library_state_is_put_back,
    script_path_from_dirname,
    script_path_from_the_working_folder,
    script_process_state_is_put_back,
    script_secrets,
    script_secrets_in_other_forms,
    script_settings_from_an_ignored_module,
    script_stream_that_opens_late,
    script_switch_in_an_ignored_module,
    script_tracked_data_file,
    script_write_that_nobody_awaits,
    secrets_in_other_forms,
    secrets_in_tracked_files,
    settings_cached_by_an_earlier_test,
    settings_from_an_ini_file,
    settings_imported_inside_the_function,
    settings_in_a_read_only_mapping,
    switch_that_picks_the_folder,
    typescript_locale_and_version,
    typescript_settings_beside_a_mock,
    variables_that_the_import_requires,
];
