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
use serde::Serialize;

use crate::error::{Error, Result};
use crate::experiment::{ScriptImports, specifiers};
use crate::generate::source::Source;
use crate::project::Project;
use crate::syntax;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compiled {
    pub code: String,
    pub is_module: bool,
    /// By specifier: a project path, or the whole path of a library's file.
    pub imports: BTreeMap<String, String>,
}

/// The instrumented source, and every file of the project that it can load and that is not `hidden`.
pub fn compile_all(project: &Project, source: &Source, hidden: &[PathBuf]) -> Result<BTreeMap<String, Compiled>> {
    let imported = ScriptImports::new(project);
    let (mut compiled, mut waiting) = (BTreeMap::new(), vec![source.path.clone()]);
    while let Some(path) = waiting.pop() {
        let Some((text, language)) = imported.read(&path).filter(|_| !compiled.contains_key(&path)) else { continue };
        let is_source = path == source.path;
        let (code, is_module) =
            match syntax::with_deep_stacks(|| compile(&path, if is_source { &source.woven.text } else { &text })) {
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
        let is_visible = |found: &String| !hidden.iter().any(|it| project.root().join(found).starts_with(it));
        let imports: BTreeMap<String, String> =
            named.filter_map(|it| Some((it.clone(), imported.resolve(&path, &it).filter(is_visible)?))).collect();
        waiting.extend(imports.values().cloned());
        compiled.insert(path, Compiled { code, is_module, imports });
    }
    Ok(compiled)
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
