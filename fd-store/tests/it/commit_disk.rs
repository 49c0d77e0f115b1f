//! Commits to a folder on a disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use fd_store::{Commit, Location, Scratch, Storage, StorageSettings, StoreError};
use tempfile::TempDir;

const OLD: [(&str, &str); 4] = [("a", "old"), ("gone", "old"), ("notes", "mine"), ("rec", "old")];

struct Output(TempDir);

impl Output {
    fn with(files: &[(&str, &str)]) -> Self {
        let output = Self(tempfile::tempdir().unwrap());
        fs::create_dir(output.path("")).unwrap();
        for (name, content) in files {
            fs::write(output.path(name), content).unwrap();
        }
        output
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("out").join(name)
    }

    /// Begins a commit of the files `a`, `b` and `rec`.
    fn begin(&self) -> Result<Commit, StoreError> {
        let storage = Storage::new(StorageSettings::default());
        let location: Location = self.path("").to_str().unwrap().parse().unwrap();
        let mut commit = Commit::begin(&storage, &Scratch::new(self.0.path())?, &location)?;
        for name in ["a", "b", "rec"] {
            commit.add(name, b"new")?;
        }
        Ok(commit)
    }

    /// The content of everything in the folder. That of a folder is empty.
    fn contents(&self) -> BTreeMap<String, String> {
        let mut contents = BTreeMap::new();
        for entry in self.path("").read_dir().unwrap().flatten() {
            let content = fs::read_to_string(entry.path()).unwrap_or_default();
            contents.insert(entry.file_name().into_string().unwrap(), content);
        }
        contents
    }
}

fn owned() -> BTreeSet<String> {
    ["a", "gone", "rec"].map(String::from).into()
}

#[test]
fn only_the_owned_files_are_replaced() {
    let output = Output::with(&OLD);
    output.begin().unwrap().finish(&owned()).unwrap();
    let expected = Output::with(&[("a", "new"), ("b", "new"), ("notes", "mine"), ("rec", "new")]);
    assert_eq!(output.contents(), expected.contents());
}

#[test]
fn whatever_else_is_in_the_way_leaves_the_old_files_whole() {
    let obstacles: [fn(PathBuf) -> std::io::Result<()>; 3] = [
        |path| fs::write(path, "mine"),
        |path| fs::create_dir(path),
        |path| std::os::unix::fs::symlink("nowhere", path),
    ];
    for make_obstacle in obstacles {
        let output = Output::with(&OLD);
        make_obstacle(output.path("b")).unwrap();
        let before = output.contents();
        let error = output.begin().unwrap().finish(&owned()).unwrap_err();
        assert_eq!(output.contents(), before);
        assert!(error.to_string().contains("/b: it is not part of the old run"), "{error}");
    }
}

#[test]
fn an_interrupted_folder_stays_marked_until_a_commit_succeeds() {
    let output = Output::with(&[("_incomplete", "a\ngone\nrec\n"), ("gone", "old")]);
    fs::create_dir(output.path("b")).unwrap();
    let before = output.contents();
    let commit = output.begin().unwrap();
    assert_eq!(commit.interrupted(), Some(&owned()));
    commit.finish(&owned()).unwrap_err();
    assert_eq!(output.contents(), before);

    fs::remove_dir(output.path("b")).unwrap();
    output.begin().unwrap().finish(&owned()).unwrap();
    assert!(output.contents().keys().eq(["a", "b", "rec"]));
}

#[test]
fn what_a_crash_left_is_swept_and_a_users_lookalike_is_not() {
    let output = Output::with(&[("_probe-notes", "mine")]);
    let commit = output.begin().unwrap();
    let staging = output.contents().into_keys().find(|name| name.starts_with("_staging-"));
    drop(commit);
    fs::create_dir_all(output.path(&staging.unwrap()).join("0")).unwrap();
    fs::create_dir(output.path("_staging-notes")).unwrap();
    output.begin().unwrap();
    assert!(output.contents().keys().eq(["_probe-notes", "_staging-notes"]));
}

#[test]
fn two_commits_never_share_a_folder() {
    let output = Output::with(&[]);
    let _first = output.begin().unwrap();
    let error = output.begin().err().unwrap();
    assert!(error.to_string().contains("another run is writing"), "{error}");
}
