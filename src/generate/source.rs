//! The file under test, with the project's secrets kept out of its text.

use std::ops::Deref;

use super::secrets::Secrets;
use crate::error::Result;
use crate::experiment::InstrumentedFile;
use crate::project::Project;

pub struct Source {
    /// Its text has stand-ins for the secrets.
    pub file: InstrumentedFile,
    /// Those of the whole project.
    pub secrets: Secrets,
}

impl Source {
    pub fn read(project: &Project, path: &str) -> Result<Self> {
        let secrets = Secrets::find(project);
        Ok(Self { file: InstrumentedFile::read_changed(project, path, |text| secrets.masked(&text))?, secrets })
    }
}

impl Deref for Source {
    type Target = InstrumentedFile;

    fn deref(&self) -> &InstrumentedFile {
        &self.file
    }
}
