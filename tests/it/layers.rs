//! The tables of `docs/architecture.md` hold: a module uses only those above it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::common::REPO;

/// The modules of the first table under a heading, each with its row's number.
fn rows_under(heading: &str) -> Vec<(String, usize)> {
    let page = fs::read_to_string(format!("{REPO}/docs/architecture.md")).unwrap();
    let section = page.split_once(&format!("{heading}\n")).unwrap().1;
    let table = section.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| line.starts_with('|'));
    let names = table.enumerate().flat_map(|(row, line)| {
        line.split('|').nth(1).unwrap().split(',').map(move |name| (name.trim().trim_matches('`').to_owned(), row))
    });
    names.collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The modules directly inside `parent` that a file names. It lies `depth` modules below that parent.
fn used_by(text: &str, parent: &str, depth: usize) -> BTreeSet<String> {
    let code: Vec<&str> = text
        .split("#[cfg(test)]\nmod tests {")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.trim().starts_with("//"))
        .collect();
    let paths = Regex::new(&format!(r"(?:^|[^:\w])(?:{parent}::|{})(\{{[^;]*|\w+)", "super::".repeat(depth))).unwrap();
    let (code, first_names) = (code.join("\n"), Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap());
    let inner_lists = Regex::new(r"::\{[^}]*\}").unwrap();
    let lists: Vec<String> =
        paths.captures_iter(&code).map(|found| inner_lists.replace_all(&found[1], "").into()).collect();
    lists.iter().flat_map(|list| first_names.captures_iter(list)).map(|found| found[1].to_owned()).collect()
}

#[track_caller]
fn assert_layered(heading: &str, folder: &str, parent: &str) {
    let (rows, folder, mut faults) = (rows_under(heading), Path::new(REPO).join(folder), Vec::new());
    let row_of = |name: &str| rows.iter().find(|(known, _)| known == name).map(|(_, row)| *row);
    for file in rust_files(&folder) {
        let inside = file.strip_prefix(&folder).unwrap().with_extension("");
        let steps: Vec<&str> = inside.iter().map(|step| step.to_str().unwrap()).filter(|step| *step != "mod").collect();
        let Some(&module) = steps.first().filter(|name| !matches!(**name, "lib" | "main")) else { continue };
        let own_row = row_of(module).unwrap_or_else(|| panic!("`{module}` is missing from the table"));
        let used = used_by(&fs::read_to_string(&file).unwrap(), parent, steps.len());
        let is_below = |other: &&String| *other != module && row_of(other).is_some_and(|row| row >= own_row);
        faults.extend(used.iter().filter(is_below).map(|other| format!("{} uses `{other}`", file.display())));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn a_module_uses_only_those_above_it() {
    assert_layered("# Architecture", "src", "crate");
    assert_layered("## Generation", "src/generate", "crate::generate");
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let text = "use super::{a::{X, y}, b};\nuse crate::c::Z;\n// crate::d\nfn f() { crate::e::g(super::super::h) }";
    assert_eq!(Vec::from_iter(used_by(text, "crate", 1)), ["a", "b", "c", "e", "super"]);
}
