//! Runs the cases in `tests/sql`, in one process and on a cluster.
//!
//! A case is a paragraph: comments, SQL, a line `----`, and the rows as CSV, in any order. In place of
//! rows it may have `error CODE: PHRASE`.
//!
//! The cases read `logs`, whose answers can be worked out by hand. Request n, for n from 0 to 1999, is
//! at second n, in file `part-(n % 4)`, for object `n % 500`. Object k has `1000 * (1 + k % 4)` bytes,
//! and is in the map `web` if k is even and `video` if not. An object's first request is logged as a miss.
//! `classes` is their run, split by map.

use itertools::Itertools;

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Ran, Sandbox, line, project};

fn with_the_fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    let request = |n: u64| {
        let object = n % 500;
        let map = if object.is_multiple_of(2) { "web" } else { "video" };
        let status = if n < 500 { ":o\n" } else { ":h\n" };
        line(n, object, 1000 * (1 + object % 4)).replace("mm1", map).replace('\n', status)
    };
    for part in 0..4 {
        let lines: String = (part..2000).step_by(4).map(request).collect();
        sandbox.write(&format!("logs/part-{part}"), lines);
    }
    sandbox.ok("footprint compute --input logs --output classes --split-by map");
    sandbox
}

fn check(sandbox: &Sandbox, case: &str) {
    let (sql, answer) = case.split_once("\n----\n").expect(case);
    let output = sandbox.shell("footprint sql --csv <<<\"$SQL\"").env("SQL", sql).output().unwrap();
    let Ran { code, out, err } = output.into();
    if let Some((wanted, phrase)) =
        answer.strip_prefix("error ").and_then(|rest| rest.split_once(": "))
    {
        assert!(
            code == wanted.parse().ok() && err.contains(phrase),
            "{case}\ngave {code:?}: {err}"
        );
        return;
    }
    assert_eq!(code, Some(0), "{case}\n{err}");
    let rows = out.lines().skip(1).sorted().collect_vec();
    assert_eq!(rows, answer.lines().sorted().collect_vec(), "{case}");
}

fn check_file(name: &str) {
    let text = std::fs::read_to_string(project().join("jobs/tests/sql").join(name)).unwrap();
    here_and_on_a_cluster(&mut with_the_fixture(), |sandbox| {
        text.trim_end().split("\n\n").for_each(|case| check(sandbox, case));
    });
}

#[test]
fn caches() {
    check_file("caches.sql");
}

#[test]
fn joins() {
    check_file("joins.sql");
}

#[test]
fn limits() {
    check_file("limits.sql");
}

#[test]
fn replays() {
    check_file("replays.sql");
}

#[test]
fn samples() {
    check_file("samples.sql");
}

#[test]
fn mixes() {
    check_file("mixes.sql");
}
