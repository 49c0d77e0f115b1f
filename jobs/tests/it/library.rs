//! The jobs from Rust, with no command line.

use fd_run::RunSpec;
use fd_settings::Settings;
use footprint::{ComputeOptions, Session, SessionError, SessionSettings};

use crate::support::Sandbox;

#[tokio::test(flavor = "multi_thread")]
async fn a_session_writes_what_the_command_does_and_fails_with_typed_errors() {
    let sandbox = Sandbox::with_logs(500);
    let path = |name| sandbox.path(name).display().to_string();
    let settings = SessionSettings::from_pairs([("work-dir", &*path("tmp"))]).unwrap();
    let session = Session::start("test", &settings, Box::new(|_| {})).await.unwrap();
    let options = ComputeOptions::new(path("run").parse().unwrap());
    let mut spec = RunSpec::from_pairs([("input", &*path("logs")), ("split-by", "map")]).unwrap();

    spec.condition = Some("false".into());
    let error = session.compute(&spec, &options).await.unwrap_err();
    assert!(matches!(error, SessionError::NoRequests(_)), "{error}");

    spec.condition = None;
    let computed = session.compute(&spec, &options).await.unwrap();
    assert_eq!(computed.tally.lines.read, 500);
    assert_eq!(sandbox.results("run"), sandbox.computed("--input logs --split-by map"));
}
