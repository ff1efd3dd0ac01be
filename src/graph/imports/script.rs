//! JavaScript's and TypeScript's imports, through `oxc_resolver`.
//!
//! The resolver sees a virtual disk: the indexed files, with each workspace package linked into
//! `node_modules`. So the graph is the same whether or not dependencies are installed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsconfigDiscovery};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Configs;
use crate::graph::layout::Layout;
use crate::paths;

const BUILD_FOLDERS: [&str; 5] = ["dist", "build", "lib", "out", "esm"];

pub struct Resolver {
    with_tsconfig: ResolverGeneric<Disk>,
    /// For when a tsconfig is broken: relative imports should not suffer from that.
    plain: ResolverGeneric<Disk>,
    disk: Disk,
}

impl Resolver {
    pub fn new(layout: &Layout, configs: Arc<dyn Configs>) -> Self {
        let files: FxHashSet<String> =
            layout.files().map(|file| layout.path(file).to_owned()).chain(configs.listed().iter().cloned()).collect();
        let folders = files.iter().flat_map(|path| paths::ancestors(path)).collect::<FxHashSet<_>>();
        let folders = folders.into_iter().map(String::from).collect();
        let mut packages = FxHashMap::default();
        for path in configs.listed().iter().filter(|path| paths::file_name(path) == "package.json") {
            let manifest = configs.read(path).and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
            if let Some(name) = manifest.as_ref().and_then(|manifest| manifest["name"].as_str()) {
                // Two packages of one name are templates or fixtures, and an import could mean either.
                let folder = Some(paths::parent(path).to_owned());
                packages.entry(name.to_owned()).and_modify(|known| *known = None).or_insert(folder);
            }
        }
        let disk = Disk(Some(Arc::new(Contents { files, folders, packages, configs })));
        let resolver = |tsconfig| ResolverGeneric::new_with_file_system(disk.clone(), options(tsconfig));
        Self { with_tsconfig: resolver(Some(TsconfigDiscovery::Auto)), plain: resolver(None), disk: disk.clone() }
    }

    pub fn resolve(&self, importer: &str, specifier: &str) -> Option<String> {
        let file = Path::new("/").join(importer);
        let found =
            self.with_tsconfig.resolve_file(&file, specifier).or_else(|_| self.plain.resolve_file(&file, specifier));
        let contents = self.disk.0.as_ref()?;
        match found {
            Ok(found) => contents.real(found.path()),
            Err(_) => {
                self.unbuilt_package(contents, specifier).or_else(|| self.by_convention(contents, importer, specifier))
            }
        }
    }

    /// The aliases that SvelteKit, Nuxt and Vue's templates set up in files which are generated or are code.
    fn by_convention(&self, contents: &Contents, importer: &str, specifier: &str) -> Option<String> {
        let (folders, rest): (&[&str], _) = match specifier.split_once('/').unwrap_or((specifier, "")) {
            ("$lib", rest) => (&["src/lib"], rest),
            ("@" | "~", rest) => (&["src", "app", "."], rest),
            _ => return None,
        };
        let package =
            paths::ancestors(importer).find(|folder| contents.files.contains(&paths::join(folder, "package.json")))?;
        let manifest = contents.configs.read(&paths::join(package, "package.json"))?;
        let base = Path::new("/").join(package);
        let resolve = |folder| contents.real(self.plain.resolve(&base, &format!("./{folder}/{rest}")).ok()?.path());
        folders
            .iter()
            .filter(|_| ["\"@sveltejs/kit\"", "\"vue\"", "\"nuxt\""].iter().any(|name| manifest.contains(name)))
            .find_map(resolve)
    }

    /// A workspace package whose manifest points at build output that is not there: take its source.
    fn unbuilt_package(&self, contents: &Contents, specifier: &str) -> Option<String> {
        let (folder, subpath) = contents.package(specifier)?;
        let manifest = contents.configs.read(&paths::join(folder, "package.json"))?;
        let manifest: serde_json::Value = serde_json::from_str(&manifest).ok()?;
        let key = if subpath.is_empty() { ".".into() } else { format!("./{subpath}") };
        let mut declared = Vec::new();
        strings_in(&manifest["exports"][key.as_str()], &mut declared);
        if subpath.is_empty() {
            strings_in(&manifest["main"], &mut declared);
        }
        let sources = declared.into_iter().chain([subpath]).map(|built| {
            let parts =
                built.split('/').skip_while(|part| *part == "." || *part == "cjs" || BUILD_FOLDERS.contains(part));
            format!("./src/{}", parts.collect::<Vec<_>>().join("/").trim_end_matches(".d.ts"))
        });
        let base = Path::new("/").join(folder);
        sources.into_iter().find_map(|source| contents.real(self.plain.resolve(&base, &source).ok()?.path()))
    }
}

fn strings_in<'a>(value: &'a serde_json::Value, found: &mut Vec<&'a str>) {
    match value {
        serde_json::Value::String(text) => found.push(text),
        serde_json::Value::Object(conditions) => conditions.values().for_each(|inner| strings_in(inner, found)),
        _ => {}
    }
}

/// Which endings an import may leave out, or write in place of the real one.
pub fn script_resolution() -> ResolveOptions {
    let ResolveOptions { mut extensions, mut extension_alias, .. } = options(None);
    extensions.retain(|extension| extension != ".d.ts" && extension != ".vue");
    extension_alias.iter_mut().for_each(|(_, meant)| meant.retain(|ending| ending != ".d.ts"));
    ResolveOptions { extensions, extension_alias, ..ResolveOptions::default() }
}

fn options(tsconfig: Option<TsconfigDiscovery>) -> ResolveOptions {
    let list = |words: &str| words.split(' ').map(String::from).collect::<Vec<_>>();
    let aliases =
        [(".js", ".ts .tsx .js .jsx .d.ts"), (".jsx", ".tsx .jsx"), (".mjs", ".mts .mjs"), (".cjs", ".cts .cjs")];
    ResolveOptions {
        tsconfig,
        cwd: Some("/".into()),
        extensions: list(".ts .tsx .js .jsx .mjs .cjs .mts .cts .d.ts .vue"),
        extension_alias: aliases.map(|(written, meant)| (written.into(), list(meant))).into(),
        condition_names: list("source import require node"),
        main_fields: list("source module main types"),
        builtin_modules: true,
        symlinks: false,
        node_path: false,
        ..ResolveOptions::default()
    }
}

#[derive(Clone)]
struct Disk(Option<Arc<Contents>>);

struct Contents {
    files: FxHashSet<String>,
    folders: FxHashSet<String>,
    packages: FxHashMap<String, Option<String>>,
    configs: Arc<dyn Configs>,
}

impl Contents {
    /// The folder of the workspace package that a specifier names, and the rest of the specifier.
    fn package<'a>(&self, specifier: &'a str) -> Option<(&str, &'a str)> {
        let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
        let (name, rest) = specifier.split_at(end.map_or(specifier.len(), |(at, _)| at));
        Some((self.packages.get(name)?.as_deref()?, rest.trim_start_matches('/')))
    }

    /// The project path behind a virtual one.
    fn real(&self, path: &Path) -> Option<String> {
        let path = path.to_str()?.trim_matches('/');
        let linked = path.strip_prefix("node_modules/").and_then(|specifier| self.package(specifier));
        Some(linked.map_or_else(|| path.into(), |(folder, rest)| paths::join(folder, rest)))
    }
}

/// Such a file can only be the target of a tsconfig's `extends`. It need not be listed, and counts as empty if missing.
fn is_base_config(path: &str) -> bool {
    let folder = paths::parent(path);
    match paths::file_name(path) {
        "package.json" | "jsconfig.json" => false,
        "tsconfig.json" => folder.starts_with("node_modules/") || paths::file_name(folder).starts_with('.'),
        name => name.ends_with(".json"),
    }
}

impl FileSystem for Disk {
    fn new() -> Self {
        Self(None)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        let (contents, path) =
            self.0.as_ref().and_then(|all| Some((all, all.real(path)?))).ok_or(io::ErrorKind::NotFound)?;
        let readable = contents.files.contains(&path) || (is_base_config(&path) && !path.starts_with("node_modules/"));
        let text = readable.then(|| contents.configs.read(&path)).flatten();
        text.or_else(|| is_base_config(&path).then(|| "{}".into())).ok_or(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let (contents, path) =
            self.0.as_ref().and_then(|all| Some((all, all.real(path)?))).ok_or(io::ErrorKind::NotFound)?;
        let is_file = contents.files.contains(&path) || is_base_config(&path);
        let is_installed = paths::is_within(&path, "node_modules") && !path.ends_with(".json");
        let is_folder = !is_file && (is_installed || contents.folders.contains(&path));
        if is_file || is_folder {
            Ok(FileMetadata::new(is_file, is_folder, false))
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}
