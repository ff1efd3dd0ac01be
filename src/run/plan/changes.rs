//! Which files the changes of `--changed` and `--watch` can affect.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::index::{Affected, Index};
use crate::project::git;
use crate::run::{Changes, Event};

/// `None` where everything has to run.
pub fn affected(index: &Index, changes: &Changes, tell: &dyn Fn(&Event)) -> Result<Option<BTreeSet<String>>> {
    let root = index.project().root();
    let since = |reference: &str| Ok((git::changed_since(root, reference)?, Some(git::merge_base(root, reference)?)));
    let changed = match changes {
        Changes::Ignored => return Ok(None),
        Changes::Paths(paths) => Ok((paths.clone(), None)),
        Changes::Since(Some(reference)) if !git::is_shallow(root) && !git::knows(root, reference) => {
            return Err(Error::Input(format!("git knows no `{reference}`; fetch it, or name another reference")));
        }
        Changes::Since(Some(reference)) => since(reference),
        Changes::Since(None) => git::default_branch(root).and_then(|branch| since(&branch)),
    };
    let reason = match changed.map(|(changed, base)| index.affected_since(&changed, base.as_deref())) {
        Ok(affected) => match affected? {
            Affected::Files(files) => return Ok(Some(files)),
            Affected::Everything(reason) => reason,
        },
        Err(error) => error.to_string(),
    };
    tell(&Event::Note(format!("Running everything: {}.", reason.trim_end_matches([':', ' ', '.']))));
    Ok(None)
}
