//! What single outputs may replace.

use std::collections::BTreeSet;

use fd_store::{Location, Outputs, Scratch, StoreError, StoredFile};

use crate::mock::{Mock, in_bucket};

/// Writes `out/result`. With no `protected` names, asking for them is an error of the test.
fn publish(
    mock: &Mock,
    inputs: &[StoredFile],
    protected: Option<&str>,
) -> Result<Vec<Location>, StoreError> {
    let parent = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(parent.path())?;
    let mut outputs = Outputs::new(&mock.storage(), &scratch)?;
    outputs.add(&in_bucket("out/result"), b"new")?;
    outputs.publish(inputs, |_, _| Ok(BTreeSet::from([protected.unwrap().to_owned()])))
}

#[test]
fn protection_is_not_asked_about_when_nothing_is_replaced() {
    let mock = Mock::start();
    mock.put("out/other", "old", None);
    assert_eq!(publish(&mock, &[], None).unwrap(), [in_bucket("out/result.key1")]);
}

#[test]
fn a_copy_under_another_key_is_replaced_unless_it_is_protected_or_an_input() {
    let mock = Mock::start();
    mock.put("out/result.key2", "old", Some(2));
    let old = mock.storage().file(&in_bucket("out/result")).unwrap();
    let error = publish(&mock, &[], Some("result")).unwrap_err();
    assert!(error.to_string().contains("it is part of a run"), "{error}");
    let error = publish(&mock, &[old], Some("other")).unwrap_err();
    assert!(error.to_string().contains("its own input"), "{error}");
    assert!(mock.state().history.is_empty());

    publish(&mock, &[], Some("other")).unwrap();
    assert!(mock.state().objects.keys().eq(["out/result.key1"]));
}
