//! The hostile twin: a copy of the project in which all that the code looks for is there, as it may be for the user.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::decoys::{DECOY_FOLDER, Decoy, Looks, is_file_name};
use super::machine::Machine;
use super::workspace::{Decoys, Surroundings, Workspace};
use crate::error::{IoContext, Result};

const TOP: &str = "hostile";
const MAX_DECOYS: usize = 400;
/// Each search for a decoy that breaks the start takes several runs. After this many, only those before it stay.
const MAX_SEARCHES: usize = 4;

pub struct HostileTwin<'a> {
    workspace: &'a Workspace,
    decoys: Vec<Decoy>,
    /// The names of all that it has had, so that one which broke the start does not come back.
    known: BTreeSet<String>,
    /// What was added to the copy for the last run. `None` until the copy is made.
    laid: Option<Vec<PathBuf>>,
}

/// Why a run did not start.
pub struct NoStart {
    pub cause: String,
    /// The names of the decoys that may be why. They save the search.
    pub suspects: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Result,
    /// Only to learn whether it gets past the point where it failed, so it may stop there.
    Search,
}

impl<'a> HostileTwin<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, decoys: Vec::new(), known: BTreeSet::new(), laid: None }
    }

    /// Whether that adds a decoy.
    pub fn learn(&mut self, looks: &Looks) -> bool {
        let before = self.decoys.len();
        let new = looks.decoys().into_iter().filter(|decoy| self.known.insert(decoy.name().into()));
        self.decoys.extend(new.take(MAX_DECOYS.saturating_sub(self.decoys.len())));
        self.decoys.len() > before
    }

    /// Runs among the decoys. One that keeps the run from starting gets another value or goes, and the rest stay.
    pub fn run<T>(
        &mut self,
        variant: u32,
        machine: Machine,
        mut start: impl FnMut(&Surroundings, Aim) -> Result<Result<T, NoStart>>,
    ) -> Result<Result<T, String>> {
        let mut start_with = |twin: &mut Self, count: usize, aim| start(&twin.lay(count, variant, machine)?, aim);
        let mut searches = 0;
        loop {
            let failure = match start_with(self, self.decoys.len(), Aim::Result)? {
                Err(failure) if !self.decoys.is_empty() => failure,
                ended => return Ok(ended.map_err(|failure| failure.cause)),
            };
            let mut culprits = (0..self.decoys.len())
                .filter(|&at| failure.suspects.iter().any(|name| name == self.decoys[at].name()))
                .collect::<Vec<_>>();
            if culprits.is_empty() {
                // The shortest list that fails ends in the culprit.
                let (mut starts, mut fails) = (None, self.decoys.len());
                while starts.map_or(fails > 0, |count| count + 1 < fails) {
                    let count = starts.map_or(0, |count| usize::midpoint(count, fails));
                    if start_with(self, count, Aim::Search)?.is_ok() { starts = Some(count) } else { fails = count }
                }
                let Some(culprit) = starts else { return Ok(Err(failure.cause)) };
                searches += 1;
                self.decoys.truncate(if searches > MAX_SEARCHES { culprit + 1 } else { usize::MAX });
                culprits.push(culprit);
            }
            for at in culprits.into_iter().rev() {
                let weaker = self.decoys[at].clone().weakened();
                self.decoys.splice(at..=at, weaker);
            }
        }
    }

    /// Lays out the first `count` decoys, in place of those of the last run.
    fn lay(&mut self, count: usize, variant: u32, machine: Machine) -> Result<Surroundings> {
        let [checkout, home, temporary, folder] =
            ["project", "home", "temporary", "decoys"].map(|name| format!("{TOP}/{name}"));
        let workspace = self.workspace;
        match self.laid.take() {
            Some(laid) => laid.iter().for_each(|path| _ = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path))),
            None => _ = workspace.copy(&checkout)?,
        }
        for path in [&home, &temporary].map(|name| workspace.path(name)) {
            fs::create_dir_all(&path).cannot("create", &path)?;
        }
        let folder = workspace.path(&folder);
        let (mut wanted, mut variables) = (vec![(folder.clone(), true)], Vec::new());
        for decoy in &self.decoys[..count] {
            match decoy {
                Decoy::Path { path, is_folder } => wanted.push((workspace.path(TOP).join(path), *is_folder)),
                Decoy::Variable { name, values } => {
                    let named = values[0].split_once(DECOY_FOLDER).map(|(_, rest)| rest.trim_start_matches('/'));
                    wanted.extend(named.map(|name| (folder.join(name), !is_file_name(name))));
                    variables.push((name.clone(), values[0].replace(DECOY_FOLDER, &folder.to_string_lossy())));
                }
            }
        }
        // Inner paths come first, since they show that the outer ones are folders.
        wanted.sort_by(|a, b| b.cmp(a));
        let laid: Vec<PathBuf> =
            wanted.iter().filter_map(|(path, is_folder)| self.lay_path(path, *is_folder, &variables)).collect();
        self.laid = Some(laid.clone());
        let decoys = Some(Decoys { paths: laid, variables });
        Ok(Surroundings { checkout, home, temporary, variant, machine: Some(machine), decoys })
    }

    /// Gives the outermost path that it has made. A folder gets a file, even one that the project has.
    fn lay_path(&self, path: &Path, is_folder: bool, variables: &[(String, String)]) -> Option<PathBuf> {
        let file = if is_folder { path.join("decoy.txt") } else { path.into() };
        let outermost = file.ancestors().take_while(|folder| folder.symlink_metadata().is_err()).last()?.to_owned();
        let name = file.file_name()?.to_string_lossy();
        let content = match name.rsplit('.').next() {
            _ if name.contains(".env") => variables.iter().map(|(name, value)| format!("{name}={value}\n")).collect(),
            Some("json") => "{}\n".to_owned(),
            Some("txt") => "decoy\n".into(),
            // Empty is valid as a database, and as settings in most formats.
            _ => String::new(),
        };
        let write = || fs::create_dir_all(file.parent()?).and_then(|()| fs::write(&file, content)).ok();
        self.workspace.owns(&file).then(write)?.map(|()| outermost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Project;

    #[test]
    fn only_the_decoys_that_break_the_start_go() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("aqe.toml"), "").unwrap();
        let workspace = Workspace::new(&Project::discover(folder.path()).unwrap(), false).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let names: Vec<String> = (0..random.usize(1..12)).map(|at| format!("project/file{at}.dat")).collect();
            let fatal: Vec<&String> = names.iter().filter(|_| random.u8(..4) == 0).take(MAX_SEARCHES).collect();
            let mut twin = HostileTwin::new(&workspace);
            twin.learn(&Looks {
                paths: names.iter().map(|name| (name.clone(), "file".into())).collect(),
                ..Looks::default()
            });
            let is_there = |name: &&String| workspace.path(TOP).join(name).exists();

            let found = twin.run(0, Machine::HOSTILE, |_, _| {
                Ok(if fatal.iter().any(is_there) {
                    Err(NoStart { cause: "no".into(), suspects: Vec::new() })
                } else {
                    Ok(names.iter().filter(is_there).count())
                })
            });

            assert_eq!(found.unwrap(), Ok(names.len() - fatal.len()));
            fs::remove_dir_all(workspace.path(TOP)).unwrap();
        }
    }
}
