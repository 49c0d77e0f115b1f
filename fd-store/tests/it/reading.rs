//! Why a read fails, and whether the file is to blame.

use std::fs;

use fd_store::{Cause, Location, ReadOnlyStore, Storage, StorageSettings, StoredFile};
use object_store::ObjectStoreExt;

use crate::mock::{ECHO, Mock, Reply, in_bucket};

/// The cause that the reader wraps in its error.
fn read_failure(storage: &Storage, file: &StoredFile) -> Cause {
    let error = storage.open(file).unwrap().read_to_end(&mut Vec::new()).unwrap_err();
    error.downcast().expect("the error wraps a cause")
}

/// A store with three objects under key 1, and their listing.
fn three_files() -> (Mock, Storage, Vec<StoredFile>) {
    let mock = Mock::start();
    for name in ["a", "b", "c"] {
        mock.put(&format!("logs/{name}.key1"), "content", Some(1));
    }
    let storage = mock.storage();
    let files = storage.find_all(&[in_bucket("logs")], |_| true).unwrap();
    (mock, storage, files)
}

/// Refusals that can strike a good file, each with a phrase of the error that it must give.
fn refusals() -> Vec<(Reply, &'static str)> {
    let wrong_region = "The authorization header is malformed; the region 'us-east-1' is wrong";
    vec![
        (Reply::error(403, "SignatureDoesNotMatch", ""), "check the credentials"),
        (Reply::error(403, "InvalidAccessKeyId", ""), "check the credentials"),
        (Reply::error(400, "ExpiredToken", "The provided token has expired."), "has expired"),
        (Reply::error(400, "AuthorizationHeaderMalformed", wrong_region), "another region"),
        (Reply::error(301, "PermanentRedirect", ""), "another region"),
        (Reply::error(403, "InvalidObjectState", ""), "restore it"),
        (Reply::error(403, "RequestTimeTooSkewed", ""), "clock"),
        (Reply::error(404, "NoSuchBucket", ""), "no such bucket"),
        (Reply::denied(), "credentials may not"),
        (Reply::new(404, format!("<html>{ECHO}</html>")), "answered 404"),
    ]
}

#[test]
fn a_refusal_is_named_and_is_no_file_fault() {
    let (mock, storage, files) = three_files();
    for (reply, phrase) in refusals() {
        mock.fail(move |_| Some(reply.clone()));
        let reading = read_failure(&storage, &files[0]);
        let checking = storage.check_keys(files.iter()).unwrap_err().cause;
        let listing = storage.file_if_any(&files[0].location).unwrap_err().cause;
        for cause in [reading, checking, listing] {
            assert!(!cause.is_file_fault(), "{cause}");
            assert!(cause.to_string().contains(phrase), "{cause} lacks {phrase}");
            assert!(!cause.to_string().contains("key 1"), "{cause}");
            assert!(!format!("{cause:?}").contains(ECHO), "{cause:?}");
        }
    }
}

#[tokio::test]
async fn a_refused_head_is_explained_though_it_has_no_body() {
    let (mock, storage, _) = three_files();
    let store = ReadOnlyStore { storage, root: in_bucket("") };
    let absent = store.head(&"logs/absent".into()).await;
    assert!(matches!(absent, Err(object_store::Error::NotFound { .. })));
    for (reply, phrase) in refusals() {
        mock.fail(move |_| Some(reply.clone()));
        let error = store.head(&"logs/a.key1".into()).await.unwrap_err();
        assert!(error.to_string().contains(phrase), "{error} lacks {phrase}");
    }
}

#[test]
fn an_overloaded_store_is_tried_again_and_then_given_up() {
    let (mock, storage, files) = three_files();
    let mut refusals = 0..2;
    mock.fail(move |_| refusals.next().map(|_| Reply::error(503, "SlowDown", "")));
    assert_eq!(storage.read(&files[0]).unwrap(), b"content");

    mock.fail(|_| Some(Reply::error(503, "SlowDown", "")));
    let cause = read_failure(&storage, &files[0]);
    assert!(matches!(cause, Cause::Unavailable { .. }), "{cause}");
    assert!(cause.to_string().contains("503 SlowDown; gave up"), "{cause}");
}

#[test]
fn a_listing_that_makes_no_sense_is_not_quoted() {
    let (mock, storage, _) = three_files();
    let listing = format!("<R><Contents><Key>a</Key><Size>{ECHO}</Size></Contents></R>");
    mock.fail(move |_| Some(Reply::new(200, listing.clone())));
    let error = storage.find(&in_bucket("logs")).unwrap_err();
    assert!(!error.to_string().contains(ECHO), "{error}");
}

#[test]
fn an_object_that_is_gone_or_changed_is_a_file_fault() {
    let (mock, storage, files) = three_files();
    mock.state().objects.remove("logs/a.key1");
    mock.put("logs/b.key1", "changed", Some(1));
    assert!(matches!(read_failure(&storage, &files[0]), Cause::NotFound));
    assert!(matches!(read_failure(&storage, &files[1]), Cause::Changed));
}

#[test]
fn a_key_is_judged_by_the_files_that_are_still_there() {
    let (mock, storage, files) = three_files();
    mock.state().objects.clear();
    storage.check_keys(files.iter()).unwrap();

    mock.put("logs/c.key1", "content", Some(2));
    let error = storage.check_keys(files.iter()).unwrap_err();
    assert_eq!(error.to_string(), "s3://bucket/logs/c.key1: key 1 is not its key");
}

#[test]
fn a_missing_key_is_named() {
    let mock = Mock::start();
    mock.put("unmarked", "content", Some(1));
    mock.put("empty.key3", "", Some(3));
    let storage = mock.storage();
    let unmarked = storage.file(&in_bucket("unmarked")).unwrap();
    assert!(matches!(read_failure(&storage, &unmarked), Cause::KeyRequired));
    let empty = storage.file(&in_bucket("empty")).unwrap();
    let error = storage.check_keys([&empty].into_iter()).unwrap_err();
    assert!(error.to_string().contains("key 3 is not in the keys file"), "{error}");
}

#[test]
fn a_local_file_that_changes_or_goes_is_a_file_fault() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    fs::write(&path, "content").unwrap();
    let storage = Storage::new(StorageSettings::default());
    let file = storage.file(&Location::Local(path.display().to_string())).unwrap();

    let mut reader = storage.open(&file).unwrap();
    fs::write(&path, "cut").unwrap();
    let error = reader.read_to_end(&mut Vec::new()).unwrap_err();
    assert!(matches!(error.downcast(), Ok(Cause::Changed)));
    fs::remove_file(&path).unwrap();
    assert!(storage.read(&file).unwrap_err().cause.is_file_fault());
}

#[test]
fn a_folder_or_a_glob_needs_only_its_own_prefix_to_be_listed() {
    let mock = Mock::start();
    for name in ["cf/E1.2026-01-01.gz", "cf/E1.2026-02-01.gz", "cf/E2.2026-01-01.gz", "cfx"] {
        mock.put(name, "log", None);
    }
    for (allowed, input, count) in [("cf/", "cf/", 3), ("cf/E1.2026-", "cf/E1.2026-*.gz", 2)] {
        mock.fail(move |request| (!request.name.starts_with(allowed)).then(Reply::denied));
        assert_eq!(mock.storage().find(&in_bucket(input)).unwrap().len(), count, "{input}");
        let refusal = mock.storage().find(&in_bucket("cfx")).unwrap_err().cause;
        assert!(matches!(refusal, Cause::AccessDenied(_)));
    }
}
