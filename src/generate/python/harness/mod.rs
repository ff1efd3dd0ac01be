//! A harness enters the code of one application framework as its users do. Each has a file here and a shim.

mod django;
mod flask;

use super::helpers::Helper;
use super::imports::Imports;
use super::shields::Shield;
use crate::experiment::Interpreter;
use crate::generate::api::Api;
use crate::generate::source::Source;
use crate::project::Project;

type Detector = fn(&Surveyed) -> Option<Box<dyn Harness>>;

/// The first that knows the file gets it.
const DETECTORS: [Detector; 2] = [django::detect, flask::detect];

/// What a harness may look at to know its files.
pub struct Surveyed<'a> {
    pub project: &'a Project,
    pub source: &'a Source,
    /// The project folder from which the file is imported.
    pub root: &'a str,
    pub interpreter: &'a Interpreter,
}

pub trait Harness: Send + Sync {
    /// The name and text of its shim, a module whose class `Harness` surrounds each case in the probe.
    fn shim(&self) -> (&'static str, &'static str);

    /// Statements that must run before the project's modules are imported.
    fn before_imports(&self, _: &mut Imports) -> String {
        String::new()
    }

    /// The fixtures of a test file. One that imports project code must request the fixtures named in `earlier`,
    /// such as `own_modules`, so that pytest runs those first.
    fn fixtures(&self, earlier: &[&str], imports: &mut Imports) -> Fixtures;

    /// The same for the test inside which the probe runs. A probe that only imports the module, as the one in the
    /// hostile twin does, has `runs_cases` off, and may leave out what is slow.
    fn probe_fixtures(&self, runs_cases: bool, imports: &mut Imports) -> String;

    /// Adds the entry points and inputs that the module's own signatures do not show.
    fn extend(&self, _: &mut Api) {}

    /// The Python functions behind the inputs that `extend` adds. A test file gets the ones that it uses.
    fn helpers(&self) -> Vec<Helper> {
        Vec::new()
    }

    /// The top-level packages that `before_imports` uses. They are imported before the project's modules.
    fn early_packages(&self) -> &'static [&'static str] {
        &[]
    }

    /// The fixture that starts the project's application, if it has one.
    fn application_fixture(&self) -> Option<&'static str> {
        None
    }

    /// Filled in with the effects that the application fixture attempts and the variables that it reads, as the
    /// probes find them. The fixture must then patch the first and remove the second.
    fn start_up(&mut self) -> Option<&mut StartUp> {
        None
    }
}

#[derive(Default)]
pub struct Fixtures {
    /// A mark for the whole file, which stands first.
    pub mark: Option<String>,
    pub definitions: Option<String>,
}

/// What must be patched while an application starts, and the variables that must not be set then.
#[derive(Default)]
pub struct StartUp {
    pub shields: Vec<Shield>,
    pub variables: Vec<String>,
}

pub fn detect(file: &Surveyed) -> Option<Box<dyn Harness>> {
    DETECTORS.iter().find_map(|detect| detect(file))
}
