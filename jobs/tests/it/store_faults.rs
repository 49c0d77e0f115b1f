//! A store that refuses, in the ways that AWS does. No good log or run may be lost to that.

use fd_settings::Settings;
use fd_store::StorageSettings;

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::mock::{Mock, Reply};
use crate::support::{Sandbox, line};

const COMPUTE: &str = "footprint compute --input s3://bucket/logs --format storelog --overwrite";

fn with_two_logs_in_a_bucket() -> (Sandbox, Mock) {
    let (mut sandbox, mock) = (Sandbox::new(), Mock::start());
    let declared = StorageSettings::declared();
    for (name, value) in mock.settings() {
        let setting = declared.iter().find(|setting| setting.name == name).unwrap();
        sandbox.set(setting.variable.unwrap(), value);
    }
    mock.put("logs/a", &line(0, 1, 5), None);
    mock.put("logs/b", &line(1, 1, 5), None);
    (sandbox, mock)
}

fn refuse_to_give_b(mock: &Mock, reply: Reply) {
    mock.fail(move |request| {
        (request.verb == "GET" && request.name == "logs/b").then(|| reply.clone())
    });
}

#[test]
fn a_good_log_is_never_skipped() {
    let (mut sandbox, mock) = with_two_logs_in_a_bucket();
    sandbox.ok(&format!("{COMPUTE} --output run"));
    let whole = sandbox.results("run");
    let refusals = [
        (Reply::error(403, "SignatureDoesNotMatch", ""), "check the credentials"),
        (Reply::error(400, "ExpiredToken", ""), "token has expired"),
        (Reply::error(301, "PermanentRedirect", ""), "another region"),
        (Reply::error(403, "InvalidObjectState", ""), "archived"),
        (Reply::error(503, "SlowDown", ""), "gave up"),
    ];
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        for (reply, phrase) in &refusals {
            refuse_to_give_b(&mock, reply.clone());
            for flag in ["", "--skip-unreadable"] {
                let ran = sandbox.run(&format!("{COMPUTE} --output run {flag}"));
                let said = ran.fails(1, &["logs/b", phrase]).err;
                assert!(!said.contains("skip-unreadable") && !said.contains("encrypt"), "{said}");
            }
            assert_eq!(sandbox.results("run"), whole);
        }
    });
}

#[test]
fn a_refusal_while_the_format_is_sought_is_named() {
    let (sandbox, mock) = with_two_logs_in_a_bucket();
    refuse_to_give_b(&mock, Reply::error(400, "ExpiredToken", ""));
    sandbox.run("footprint inspect s3://bucket/logs/b").fails(1, &["logs/b", "token has expired"]);
}

#[test]
fn a_log_that_is_gone_is_skipped_only_on_request() {
    let (sandbox, mock) = with_two_logs_in_a_bucket();
    refuse_to_give_b(&mock, Reply::error(404, "NoSuchKey", ""));
    sandbox.run(&format!("{COMPUTE} --output run")).fails(1, &["logs/b", "--skip-unreadable"]);
    // The listing still has it, so it is the reader that is wrong.
    sandbox
        .run(&format!("{COMPUTE} --output run --skip-unreadable"))
        .fails(1, &["logs/b", "still as it was listed"]);
}

#[test]
fn a_bucket_that_refuses_encrypted_uploads_keeps_its_run_and_no_log_is_read() {
    let (sandbox, mock) = with_two_logs_in_a_bucket();
    sandbox.ok(&format!("{COMPUTE} --output s3://bucket/run"));
    let before = mock.state().objects.clone();
    mock.fail(|request| {
        assert!(!request.name.starts_with("logs/"), "a log was read");
        (request.verb == "PUT" && request.key().is_some()).then(Reply::denied)
    });
    sandbox.run(&format!("{COMPUTE} --output s3://bucket/run")).fails(1, &["SSE-C"]);
    assert_eq!(mock.state().objects, before);
}
