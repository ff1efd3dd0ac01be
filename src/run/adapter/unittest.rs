//! `python -m unittest`, and in a Django project `manage.py test`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Adapter, Driver, Job, python};
use crate::error::Result;
use crate::project::versions;
use crate::shims::{merged, shims};

const SHIMS: [(&str, &str); 3] =
    shims!("python": "aqe_unittest.py", "aqe_unittest_events.py", "aqe_unittest_django.py");

pub struct Unittest;

impl Driver for Unittest {
    fn prepare(&self, adapter: &Adapter) -> Result<()> {
        adapter.write_shims(&[&python::SHARED[..], &SHIMS].concat())
    }

    fn command(&self, adapter: &Adapter, _: &Job, _: &Path) -> Result<Command> {
        adapter.python_command("aqe_unittest")
    }

    fn settings(&self, adapter: &Adapter, job: &Job) -> Json {
        let named_tests = adapter.plan.named.iter().filter_map(|suite| suite.split_once("::"));
        let settings = json!({
            "arguments": adapter.options.arguments,
            "start": adapter.stage.arguments,
            "namedTests": named_tests.collect::<Vec<_>>(),
            "isDjangoSite": adapter.project.is_django_site(&adapter.stage.folder),
            "isRepeat": job.is_repeat,
        });
        merged(settings, adapter.python_settings(job))
    }

    fn shares_state(&self) -> bool {
        true
    }

    fn unlisted_files(&self, adapter: &Adapter) -> Option<Vec<String>> {
        Some(adapter.python_sources().cloned().collect())
    }

    fn diagnose(&self, adapter: &Adapter) -> Result<()> {
        versions::of_python(&adapter.python()?).map(drop)
    }
}
