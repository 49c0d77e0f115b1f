//! Commits to a folder in a bucket.

use std::collections::BTreeSet;

use fd_store::{Cause, Commit, Scratch, Storage, StoreError};
use tempfile::TempDir;

use crate::mock::{Conditions, ECHO, Mock, Objects, Reply, Request, in_bucket};

const NEW: [(&str, &str); 4] =
    [("a", "new"), ("b", "new"), ("large", "new, and larger than the rest"), ("rec", "new")];

/// A store whose folder `out` has old files to overwrite and to delete, and one of a user's.
struct Output {
    mock: Mock,
    storage: Storage,
    scratch: Scratch,
    old: Objects,
    _parent: TempDir,
}

impl Output {
    fn new() -> Self {
        let mock = Mock::start();
        for name in ["a", "large", "rec"] {
            mock.put(&format!("out/{name}.key1"), "old", Some(1));
        }
        mock.put("out/gone.key2", "old", Some(2));
        mock.put("out/_probe-notes", "mine", None);
        let parent = tempfile::tempdir().unwrap();
        let scratch = Scratch::new(parent.path()).unwrap();
        let old = mock.state().objects.clone();
        Self { storage: mock.storage(), mock, scratch, old, _parent: parent }
    }

    fn begin(&self) -> Result<Commit, StoreError> {
        let mut commit = Commit::begin(&self.storage, &self.scratch, &in_bucket("out"))?;
        for (name, content) in NEW {
            commit.add(name, content.as_bytes())?;
        }
        Ok(commit)
    }

    /// Begins a commit, and finishes it while the store refuses the requests that `refuses` picks.
    fn finish_refusing(
        &self,
        reply: Reply,
        mut refuses: impl FnMut(&Request) -> bool + Send + 'static,
    ) -> StoreError {
        let commit = self.begin().unwrap();
        self.mock.fail(move |request| refuses(request).then(|| reply.clone()));
        commit.finish(&owned()).unwrap_err()
    }

    fn objects(&self) -> Objects {
        self.mock.state().objects.clone()
    }
}

fn owned() -> BTreeSet<String> {
    ["a", "gone", "large", "rec"].map(String::from).into()
}

fn is_encrypted_upload(request: &Request) -> bool {
    request.verb == "PUT" && request.key().is_some()
}

#[test]
fn a_bucket_that_refuses_our_key_is_found_out_at_the_start() {
    let output = Output::new();
    output.mock.fail(|request| is_encrypted_upload(request).then(Reply::denied));
    let error = output.begin().err().expect("it is refused");
    assert!(matches!(error.cause, Cause::EncryptionRefused), "{error}");
    assert_eq!(output.objects(), output.old);
}

#[test]
fn credentials_that_may_not_delete_are_found_out_at_the_start() {
    let output = Output::new();
    output.mock.fail(|request| {
        let name = &request.name;
        let fields = format!("<Key>{name}</Key><Code>AccessDenied</Code><Message>{ECHO}</Message>");
        let body = format!("<DeleteResult><Error>{fields}</Error></DeleteResult>");
        (request.verb == "DELETE").then(|| Reply::new(200, body))
    });
    let error = output.begin().err().expect("it is refused");
    assert!(matches!(error.cause, Cause::AccessDenied(_)), "{error}");
    assert!(!error.to_string().contains(ECHO), "{error}");
}

#[test]
fn a_refusal_of_a_kind_or_a_size_touches_no_old_file() {
    let too_large = |request: &Request| is_encrypted_upload(request) && request.body.len() > 10;
    let refusals: [fn(&Request) -> bool; 2] = [is_encrypted_upload, too_large];
    for refuses in refusals {
        let output = Output::new();
        output.finish_refusing(Reply::error(400, "EntityTooLarge", ""), refuses);
        assert_eq!(output.objects(), output.old);
        for moment in &output.mock.state().history {
            assert!(output.old.iter().all(|(name, old)| moment.get(name) == Some(old)));
        }
    }
}

#[test]
fn a_refusal_at_any_step_is_rolled_back() {
    for name in ["_incomplete", "b.key1", "a.key1", "large.key1", "rec.key1", "gone.key2"] {
        let output = Output::new();
        let error = output.finish_refusing(Reply::denied(), move |request| {
            request.verb != "GET" && request.name == format!("out/{name}")
        });
        assert_eq!(output.objects(), output.old, "{name}");
        assert_eq!(error.place, format!("s3://bucket/out/{name}"));
        assert!(matches!(error.cause, Cause::AccessDenied(_)), "{error}");
    }
}

#[test]
fn a_rollback_that_fails_says_so_and_leaves_the_journal() {
    let output = Output::new();
    let mut has_expired = false;
    let error = output.finish_refusing(Reply::error(400, "ExpiredToken", ""), move |request| {
        has_expired |= request.verb == "PUT" && request.name == "out/rec.key1";
        has_expired
    });
    assert!(matches!(error.cause, Cause::RollbackFailed { .. }), "{error}");
    assert_eq!(output.objects()["out/_incomplete"].content, b"a\nb\ngone\nlarge\nrec\n");
}

#[test]
fn a_failed_commit_leaves_an_interrupted_folder_as_it_was() {
    let output = Output::new();
    output.mock.put("out/_incomplete", "a\ngone\nlarge\nrec\n", None);
    let before = output.objects();
    output.finish_refusing(Reply::denied(), |request| request.name == "out/b.key1");
    assert_eq!(output.objects(), before);
}

#[test]
fn old_files_whose_keys_are_lost_can_be_replaced() {
    let output = Output::new();
    output.mock.put("out/a.key1", "old", Some(7));
    output.mock.put("out/gone.key7", "old", Some(7));
    output.begin().unwrap().finish(&owned()).unwrap();
    assert_eq!(output.objects()["out/a.key1"].content, b"new");
    assert!(!output.objects().contains_key("out/gone.key7"));
}

#[test]
fn a_lock_that_is_a_users_file_is_left_alone() {
    let output = Output::new();
    output.mock.put("out/_lock", "mine", None);
    let error = output.begin().err().expect("it is refused");
    assert!(error.to_string().contains("did not write"), "{error}");
    assert_eq!(output.objects()["out/_lock"].content, b"mine");
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_folder_or_a_journal_and_is_mended() {
    let output = Output::new();
    output.begin().unwrap().finish(&owned()).unwrap();
    let new = output.objects();
    let expected = ["_probe-notes", "a.key1", "b.key1", "large.key1", "rec.key1"];
    assert!(new.keys().map(|name| &name["out/".len()..]).eq(expected));

    let history = output.mock.state().history.clone();
    for mut moment in history {
        // Leaving the lease out spares the wait for it to expire.
        moment.remove("out/_lock");
        let mut files = moment.clone();
        files.retain(|name, _| !(name.starts_with("out/_probe-") && name.ends_with(".key1")));
        assert!(files == output.old || files == new || files.contains_key("out/_incomplete"));
        if files["out/rec.key1"] == new["out/rec.key1"] {
            assert!(new.iter().all(|(name, object)| files.get(name) == Some(object)));
        }

        output.mock.state().objects = moment;
        let commit = output.begin().unwrap();
        let replaced = match commit.interrupted() {
            Some(names) => names.clone(),
            None if files == new => NEW.map(|(name, _)| name.to_owned()).into(),
            None => owned(),
        };
        commit.finish(&replaced).unwrap();
        assert_eq!(output.objects(), new);
    }
}

#[test]
fn the_lock_is_renewed_and_removed_however_the_store_wants_its_etags() {
    for conditions in [Conditions::WithQuotes, Conditions::WithoutQuotes] {
        let output = Output::new();
        output.mock.state().conditions = conditions;
        output.begin().unwrap().finish(&owned()).unwrap();
        assert!(!output.objects().contains_key("out/_lock"), "{conditions:?}");
        let history = output.mock.state().history.clone();
        let locks = history.iter().filter_map(|objects| Some(&objects.get("out/_lock")?.content));
        assert!(locks.collect::<BTreeSet<_>>().len() > 1, "{conditions:?}");
    }
}

#[test]
fn a_store_with_no_conditional_writes_is_refused_at_the_start_and_left_as_it_was() {
    for conditions in [Conditions::Ignored, Conditions::NotImplemented, Conditions::NeverMatch] {
        let output = Output::new();
        output.mock.state().conditions = conditions;
        let cause = output.begin().err().unwrap().cause;
        assert!(matches!(cause, Cause::NoConditionalWrites), "{conditions:?}: {cause}");
        assert_eq!(output.objects(), output.old, "{conditions:?}");
    }
}
