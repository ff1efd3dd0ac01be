//! The project's modules as code that the probe's loader runs: no types, no JSX, and imports as calls.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use oxc::allocator::Allocator;
use oxc::codegen::Codegen;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};
use oxc::transformer_plugins::ModuleRunnerTransform;
use oxc_resolver::{ResolveOptions, Resolver, TsconfigDiscovery};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::generate::source::Source;
use crate::language::Language;
use crate::project::{Project, read_source};
use crate::syntax;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compiled {
    pub code: String,
    pub is_module: bool,
    /// By specifier: a project path, or the whole path of a library's file.
    pub imports: BTreeMap<String, String>,
}

pub struct Modules<'p> {
    project: &'p Project,
    resolver: Resolver,
}

impl<'p> Modules<'p> {
    pub fn new(project: &'p Project) -> Self {
        let options = ResolveOptions {
            tsconfig: Some(TsconfigDiscovery::Auto),
            condition_names: ["node", "import", "default"].map(String::from).into(),
            main_fields: vec!["main".into()],
            builtin_modules: true,
            ..crate::graph::script_resolution()
        };
        Self { project, resolver: Resolver::new(options) }
    }

    pub fn resolve(&self, importer: &str, specifier: &str) -> Option<String> {
        let found = self.resolver.resolve_file(self.project.root().join(importer), specifier).ok()?.into_path_buf();
        let inside = found
            .strip_prefix(self.project.root())
            .ok()
            .and_then(Path::to_str)
            .filter(|it| !it.contains("node_modules/") && Language::of(it).is_some());
        inside.or(found.to_str()).map(String::from)
    }

    /// A built package of the workspace has its types beside its code.
    fn resolve_types(&self, importer: &str, specifier: &str) -> Option<String> {
        let path = self.resolve(importer, specifier)?;
        let declarations =
            path.rsplit_once('.').map(|(stem, ending)| format!("{stem}.d.{}", ending.replace("js", "ts")));
        declarations.filter(|it| self.project.root().join(it).is_file()).or(Some(path))
    }

    fn read(&self, path: &str) -> Option<(String, Language)> {
        let language = Language::of(path).filter(|_| !path.starts_with('/'))?;
        Some((read_source(&self.project.root().join(path), language, u64::MAX).ok()?, language))
    }

    /// The texts of the TypeScript files that a file imports, and of those that these import.
    pub fn typed_neighbours(&self, path: &str) -> Vec<(String, Language)> {
        let (mut seen, mut found, mut at) = (vec![(path.to_owned(), 0)], Vec::new(), 0);
        while let Some((path, depth)) = seen.get(at).cloned().filter(|_| at < 60) {
            at += 1;
            let Some((text, language)) =
                self.read(&path).filter(|(_, language)| matches!(language, Language::TypeScript | Language::Tsx))
            else {
                continue;
            };
            for other in
                specifiers(&text, language).iter().filter(|_| depth < 2).filter_map(|it| self.resolve_types(&path, it))
            {
                seen.extend(seen.iter().all(|(known, _)| *known != other).then_some((other, depth + 1)));
            }
            found.extend((depth > 0).then_some((text, language)));
        }
        found
    }

    /// The instrumented source, and every file of the project that it can load and that is not `hidden`.
    pub fn compile_all(&self, source: &Source, hidden: &[PathBuf]) -> Result<BTreeMap<String, Compiled>> {
        let (mut compiled, mut waiting) = (BTreeMap::new(), vec![source.path.clone()]);
        while let Some(path) = waiting.pop() {
            let Some((text, language)) = self.read(&path).filter(|_| !compiled.contains_key(&path)) else { continue };
            let is_source = path == source.path;
            let (code, is_module) = match syntax::with_deep_stacks(|| {
                compile(&path, if is_source { &source.woven.text } else { &text })
            }) {
                Ok(done) => done,
                Err(cause) if is_source => return Err(Error::Input(format!("{path} has a syntax error: {cause}"))),
                // It may never be loaded.
                Err(cause) => {
                    (format!("throw new SyntaxError({});", serde_json::Value::from(format!("{path}: {cause}"))), false)
                }
            };
            let named = specifiers(&text, language)
                .into_iter()
                .chain(["react/jsx-runtime".into()])
                .filter(|it| code.contains(it.as_str()));
            let is_visible = |found: &String| !hidden.iter().any(|it| self.project.root().join(found).starts_with(it));
            let imports: BTreeMap<String, String> =
                named.filter_map(|it| Some((it.clone(), self.resolve(&path, &it).filter(is_visible)?))).collect();
            waiting.extend(imports.values().cloned());
            compiled.insert(path, Compiled { code, is_module, imports });
        }
        Ok(compiled)
    }
}

fn specifiers(text: &str, language: Language) -> Vec<String> {
    let facts = syntax::with_deep_stacks(|| syntax::extract(text, language)).unwrap_or_default();
    facts.imports.iter().map(|import| import.module.to_string()).collect()
}

/// The code, and whether it is an ES module.
fn compile(path: &str, text: &str) -> Result<(String, bool), String> {
    let allocator = Allocator::default();
    let kind = SourceType::from_path(path).map_err(|cause| cause.to_string())?;
    let kind = kind.with_jsx(kind.is_jsx() || kind.is_javascript());
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    if let Some(error) = parsed.diagnostics.first() {
        return Err(error.to_string());
    }
    let (mut program, is_module) = (parsed.program, parsed.module_record.has_module_syntax);
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
    Transformer::new(&allocator, Path::new(path), &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    let scoping = SemanticBuilder::new().build(&program).semantic.into_scoping();
    if is_module {
        ModuleRunnerTransform::new().transform(&allocator, &mut program, scoping);
    }
    Ok((Codegen::new().build(&program).code, is_module))
}
