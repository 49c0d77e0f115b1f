//! Commands with their right output. Those in `same` equal what the C++ tools wrote, byte for byte.

use crate::support::cluster::{Cluster, overview};
use crate::support::{Ran, Sandbox, project};

fn check_every_case(sandbox: &Sandbox) {
    let root = project().join("jobs/tests/conformance");
    let cases: Vec<_> = ["same", "corrected", "tools"]
        .iter()
        .flat_map(|group| root.join(group).read_dir().unwrap())
        .collect();
    assert_eq!(cases.len(), 34);
    for (number, case) in cases.into_iter().enumerate() {
        let mut command =
            sandbox.shell(r#"bash "$CASE/command"; diff -r -x '_*' "$CASE/expected" "$OUT""#);
        command
            .current_dir(&root)
            .env("CASE", case.unwrap().path())
            .env("OUT", sandbox.path(&number.to_string()));
        Ran::from(command.output().unwrap()).ok();
    }
}

#[test]
fn in_one_process() {
    check_every_case(&Sandbox::new());
}

#[test]
fn on_a_cluster() {
    let mut sandbox = Sandbox::new();
    let _cluster =
        Cluster::with(&mut sandbox, "", &format!("--allow-path '{}'", project().display()));
    check_every_case(&sandbox);
    assert_eq!(overview(&sandbox).jobs.len(), 34);
}
