//! The local folders that a server may read on a job's behalf.

use std::path::{Path, PathBuf};

use crate::error::{At, Cause, StoreError};

pub(crate) struct Confinement {
    /// These paths have no links or `..` in them.
    allowed: Vec<PathBuf>,
    /// This file is refused even inside an allowed folder.
    keys_file: Option<PathBuf>,
}

impl Confinement {
    pub(crate) fn new(folders: &[PathBuf], keys_file: Option<PathBuf>) -> Result<Self, StoreError> {
        let resolve = |folder: &PathBuf| folder.canonicalize().at(&folder.display());
        let allowed = folders.iter().map(resolve).collect::<Result<_, _>>()?;
        Ok(Self { allowed, keys_file })
    }

    /// Returns the path with no links or `..` in it, if it is allowed.
    ///
    /// A path that does not exist is judged by its nearest ancestor that does. So the error for a
    /// path outside does not reveal whether it exists.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf, Cause> {
        let resolved = path.canonicalize();
        let nearest = match &resolved {
            Ok(real) => Some(real.clone()),
            Err(_) => path.ancestors().skip(1).find_map(|ancestor| ancestor.canonicalize().ok()),
        };
        if !nearest.is_some_and(|real| self.allows(&real)) {
            return Err(Cause::Setup("it is outside every --allow-path of the cluster".into()));
        }
        Ok(resolved?)
    }

    fn allows(&self, real: &Path) -> bool {
        let keys_file = self.keys_file.as_ref().and_then(|file| file.canonicalize().ok());
        let is_inside = self.allowed.iter().any(|folder| real.starts_with(folder));
        is_inside && keys_file.as_deref() != Some(real)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_paths_below_an_allowed_folder_resolve() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        for folder in ["open", "open-not", "private"] {
            fs::create_dir(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("file"), "").unwrap();
        }
        fs::write(root.join("open/keys"), "").unwrap();
        std::os::unix::fs::symlink("../private", root.join("open/link")).unwrap();
        let keys_file = Some(root.join("open/keys"));
        let confinement = Confinement::new(&[root.join("open")], keys_file).unwrap();
        let resolve = |path| confinement.resolve(&root.join(path));

        assert_eq!(resolve("open/../open/file").unwrap(), root.join("open/file"));
        assert!(matches!(resolve("open/absent"), Err(Cause::NotFound)));
        for outside in [
            "private/file",
            "private/absent",
            "open-not/file",
            "open/../private/file",
            "open/link/file",
            "open/keys",
        ] {
            assert!(matches!(resolve(outside), Err(Cause::Setup(_))), "{outside}");
        }
    }
}
