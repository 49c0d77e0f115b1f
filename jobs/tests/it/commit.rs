//! What a run leaves, however it ends.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::designs::{PLAN, with_logs_and_prices};
use crate::support::{Sandbox, eventually, line, text_files};

#[test]
fn the_manifest_accounts_for_inputs_and_outputs() {
    let sandbox = Sandbox::with_logs(300);
    sandbox.computed("--input logs --reducers 2");
    let manifest = sandbox.manifest("computed");
    assert_eq!(
        (&manifest["format_version"], manifest["inputs"].as_array().unwrap().len()),
        (&3.into(), 4)
    );
    let outputs = manifest["outputs"].as_array().unwrap();
    assert_eq!(outputs.len() + 1, sandbox.names("computed").len());
    for output in outputs {
        let bytes =
            std::fs::read(sandbox.path("computed").join(output["name"].as_str().unwrap())).unwrap();
        assert_eq!(output["sha256"], hex::encode(Sha256::digest(bytes)));
    }
}

#[test]
fn overwriting_replaces_the_old_run_and_nothing_else() {
    let sandbox = Sandbox::with_logs(300);
    let old = sandbox.computed("--input logs --reducers 3");
    sandbox
        .run("footprint compute --input logs --output computed")
        .fails(1, &["holds another run", "--overwrite"]);
    sandbox
        .run("footprint compute --input logs --output computed --overwrite --maprules none")
        .fails(1, &["no request is left"]);
    assert_eq!(sandbox.results("computed"), old);
    sandbox.ok("echo mine >computed/notes; cp computed/stdtime.0 computed/stdtime.web");
    assert_eq!(
        text_files(sandbox.computed("--input logs")).into_keys().collect::<Vec<_>>(),
        ["notes", "stdtime.0", "stdtime.web"]
    );
    sandbox
        .run("footprint compute --input logs --output computed --overwrite --split-by map")
        .fails(1, &["stdtime.web", "not part of the old run"]);
}

#[test]
fn descriptors_that_no_run_wrote_are_listed_and_left() {
    let sandbox = Sandbox::with_logs(10);
    sandbox.write("mine/stdtime.archive", "# 1 1 1");
    sandbox.write("mine/stdtime.notes.txt", "notes");
    let before = sandbox.results("mine");
    for flags in ["", "--overwrite"] {
        sandbox
            .run(&format!("footprint compute --input logs --output mine {flags}"))
            .fails(1, &["stdtime.archive", "stdtime.notes.txt"]);
    }
    assert_eq!((sandbox.results("mine"), sandbox.names("mine").len()), (before, 2));
}

#[test]
fn two_live_runs_never_share_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("log", line(0, 1, 5));
    sandbox.ok("mkfifo pause");
    let mut first = sandbox.start("footprint compute --input - --output run <pause");
    let mut pause = std::fs::File::create(sandbox.path("pause")).unwrap();
    eventually("the first run has begun", || sandbox.names("run").pop());
    sandbox
        .run("footprint compute --input log --output run --overwrite")
        .fails(1, &["another run is writing"]);
    std::io::Write::write_all(&mut pause, line(0, 1, 5).as_bytes()).unwrap();
    drop(pause);
    first.wait().ok();
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_run_or_a_refused_folder() {
    let sandbox = Sandbox::with_logs(3000);
    let (old, new) = (
        sandbox.computed("--input logs --reducers 301 --thin 50"),
        sandbox.computed("--input logs --reducers 300"),
    );
    let mut refused = 0;
    for round in 0..16 {
        let has_old = round % 2 == 0;
        sandbox.ok(if has_old {
            "rm -rf run; footprint compute --input logs --output run --reducers 301 --thin 50"
        } else {
            "rm -rf run"
        });
        let command = format!(
            "footprint compute --input logs --output run --reducers 300 {}",
            if has_old { "--overwrite" } else { "" }
        );
        let mut run = sandbox.start(&command);
        // Half of the kills are aimed at the commit, which is short.
        if round % 4 < 2 {
            std::thread::sleep(Duration::from_millis(round * 40));
        } else {
            while !sandbox.path("run/_incomplete").exists() && !run.has_ended() {}
            std::thread::sleep(Duration::from_micros(round / 4 * 700));
        }
        drop(run);
        let size = sandbox.run("footprint size run --at 1MiB");
        if size.code == Some(0) {
            let found = sandbox.results("run");
            assert!(found == new || (has_old && found == old), "round {round}");
            sandbox.ok(&format!("{command}{}", if has_old { "" } else { " --overwrite" }));
        } else {
            let is_incomplete = sandbox.path("run/_incomplete").exists();
            assert!(is_incomplete || !has_old, "{}", size.err);
            size.fails(1, &["/run: "]);
            sandbox.run("footprint t2s --input run/stdtime.0 --output curve").fails(1, &["/run"]);
            refused += usize::from(is_incomplete);
            sandbox.ok(&command);
        }
        assert_eq!((sandbox.results("run"), sandbox.names("run").len()), (new.clone(), new.len()));
    }
    assert!(refused > 0);
    assert!(!sandbox.names("tmp").iter().any(|name| name.starts_with("footprint")));
}

#[test]
fn a_write_that_fails_keeps_the_old_run() {
    let sandbox = Sandbox::with_logs(5000);
    let old = sandbox.computed("--input logs --thin 50");
    sandbox.run("trap '' XFSZ; ulimit -f 8; footprint compute --input logs --output computed --overwrite").fails(1, &["stdtime.0", "too large"]);
    assert_eq!((sandbox.results("computed"), sandbox.names("computed").len()), (old, 9));
}

#[test]
fn a_plans_report_is_committed_and_replaced_with_its_run() {
    let sandbox = with_logs_and_prices();
    let plan = format!("{PLAN} --prices prices.toml");
    sandbox.ok(&plan);
    let old = (sandbox.results("plan"), sandbox.read("plan/report.html"));
    // The report is the only file that is over this limit.
    sandbox
        .run(&format!("trap '' XFSZ; ulimit -f 2000; {plan} --growth 2x"))
        .fails(1, &["report.html"]);
    assert!((sandbox.results("plan"), sandbox.read("plan/report.html")) == old);

    sandbox.ok("footprint report plan --at 1GiB --output plan/report.html; footprint size plan");
    sandbox.ok("footprint compute --input logs --output plan --overwrite");
    assert!(
        !sandbox.path("plan/report.html").exists() && !sandbox.path("plan/_plan.json").exists()
    );
}

#[test]
fn a_plan_does_not_replace_a_report_that_is_not_its_own() {
    let sandbox = with_logs_and_prices();
    sandbox.write("mine/report.html", "mine");
    sandbox
        .run("footprint plan --input logs --prices prices.toml --output mine")
        .fails(1, &["report.html", "--overwrite"]);
    assert_eq!(sandbox.read("mine/report.html"), "mine");
}

#[test]
fn a_full_standard_output_is_not_blamed_on_the_work_folder() {
    let sandbox = Sandbox::with_logs(300);
    sandbox.computed("--input logs");
    for command in ["size computed --csv", "sql --csv -c 'SELECT 1'"] {
        let ran =
            sandbox.run(&format!("footprint {command} >/dev/full")).fails(1, &["No space left"]);
        assert!(!ran.err.contains("--work-dir"), "{}", ran.err);
    }
}

#[test]
#[ignore = "needs the small disk of scripts/server-tests"]
fn a_full_disk_gives_an_error() {
    let (sandbox, disk) =
        (Sandbox::with_logs(300_000), std::env::var("FOOTPRINT_TEST_SMALL_DISK").unwrap());
    sandbox
        .run(&format!("footprint compute --input logs --reducers 64 --output {disk}/run"))
        .fails(1, &["No space left"]);
    sandbox.run(&format!("footprint compute --input logs --reducers 8 --output run --memory-limit 16MiB --work-dir {disk}")).fails(1, &["--work-dir"]);
    assert_eq!(sandbox.names(&disk), [""; 0]);
}
