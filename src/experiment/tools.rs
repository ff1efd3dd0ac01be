//! The user's Node, and what a sandbox must let it read.

use std::path::PathBuf;

use crate::error::Result;
use crate::paths;
use crate::project::{Framework, Project, node, versions};

pub struct NodeTools {
    pub executable: PathBuf,
    /// Node's own, and the libraries and manifests that the file can see.
    pub folders: Vec<PathBuf>,
}

impl NodeTools {
    /// Refuses a Node or a framework that is missing or too old.
    pub fn find(project: &Project, path: &str, framework: Framework) -> Result<Self> {
        project.version_of(paths::parent(path), framework)?;
        versions::of_node()?;
        let (executable, file) = (node::executable()?, project.root().join(path));
        let libraries = file.ancestors().skip(1).map(|above| above.join("node_modules"));
        let manifests = project.root().ancestors().skip(1).map(|above| above.join("package.json"));
        let folders = libraries.chain(manifests).chain(executable.ancestors().nth(2).map(PathBuf::from)).collect();
        Ok(Self { executable, folders })
    }
}
