//! The files beside the code that can name it: templates and settings.

use rustc_hash::FxHashSet;

use crate::language::is_test_code;
use crate::paths;
use crate::project::{Project, read_text};

const TEMPLATE_ENDINGS: [&str; 14] =
    ["html", "htm", "jinja", "jinja2", "j2", "xml", "txt", "mako", "ejs", "hbs", "pug", "njk", "astro", "mdx"];
const SETTINGS_ENDINGS: [&str; 9] = ["toml", "cfg", "ini", "yml", "yaml", "json", "sh", "conf", "tf"];

#[derive(Default)]
pub(super) struct Texts {
    /// The words between the braces of templates.
    pub template_words: FxHashSet<String>,
    /// The path and text of each settings file, page and template.
    pub others: Vec<(String, String)>,
}

impl Texts {
    pub fn read(project: &Project) -> Self {
        let mut texts = Self::default();
        for entry in project.unignored() {
            let Some(path) = entry.path().strip_prefix(project.root()).ok().and_then(|path| path.to_str()) else {
                continue;
            };
            let name = paths::file_name(path);
            let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
            let is_template = TEMPLATE_ENDINGS.contains(&ending);
            let is_settings =
                SETTINGS_ENDINGS.contains(&ending) || ["Procfile", "Dockerfile", "Makefile"].contains(&name);
            let is_small = || {
                entry
                    .metadata()
                    .is_ok_and(|file| file.is_file() && file.len() <= project.settings().index.max_file_bytes)
            };
            if !(is_template || is_settings) || name.contains("lock") || is_test_code(path) || !is_small() {
                continue;
            }
            let text = read_text(entry.path()).unwrap_or_default();
            let tags = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(|_| is_template);
            texts.template_words.extend(tags.flat_map(identifiers).map(String::from));
            texts.others.push((path.into(), text));
        }
        texts
    }
}

pub(super) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '$')
        .filter(|word| !word.is_empty())
}
