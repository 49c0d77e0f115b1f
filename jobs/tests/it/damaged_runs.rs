//! Runs whose files were changed after they were written.

use crate::support::Sandbox;

fn with_a_run() -> Sandbox {
    let sandbox = Sandbox::with_logs(2000);
    sandbox.ok("footprint compute --input logs --output run --split-by map");
    sandbox.write("both", "web add 1\nvideo add 1\n");
    sandbox
}

#[test]
fn a_cut_descriptor_is_refused_by_every_reader() {
    let sandbox = with_a_run();
    sandbox.ok("head -n 20 run/stdtime.web >cut; mv cut run/stdtime.web");
    for command in [
        "mix --input run --config both --output out",
        "t2s --input run --output out",
        "t2c --input run/stdtime.web --output out",
        "unshard --input run/stdtime.web --output out --factor 2",
        "size run/stdtime.web",
        "sql -c \"SELECT * FROM read_stdtime('run')\"",
    ] {
        sandbox.run(&format!("footprint {command}")).fails(1, &["stdtime.web"]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_missing_descriptor_is_not_taken_for_a_class_with_no_traffic() {
    let sandbox = with_a_run();
    sandbox.ok("rm run/stdtime.web");
    sandbox
        .run("footprint mix --input run --config both --output out --allow-missing")
        .fails(1, &["stdtime.web"]);
}

#[test]
fn a_table_of_another_run_is_refused() {
    let sandbox = with_a_run();
    sandbox.ok("footprint compute --input logs --output other --split-by map --prewarm 1h");
    sandbox.ok("cp other/_histogram.parquet run");
    sandbox.run("footprint size run").fails(1, &["_histogram.parquet"]);
    let query = "footprint sql -c \"SELECT count(*) FROM read_histogram('run')\"";
    sandbox.run(query).fails(1, &["_histogram.parquet"]);
}

#[test]
fn an_edited_manifest_is_refused() {
    let sandbox = with_a_run();
    let mut manifest = sandbox.manifest("run");
    manifest["descriptors"][0]["header"]["requests"] = 5.into();
    sandbox.write("run/_manifest.json", manifest.to_string());
    sandbox.run("footprint size run").fails(1, &["_manifest.json", "edited or damaged"]);
}

#[test]
fn an_edited_manifest_cannot_have_a_users_file_deleted() {
    let sandbox = with_a_run();
    sandbox.ok(r#"echo mine >run/notes; sed -i 's/"name": "stdtime.web"/"name": "notes"/' run/_manifest.json"#);
    sandbox
        .run("footprint compute --input logs --output run --overwrite")
        .fails(1, &["remove _manifest.json"]);
    assert_eq!(sandbox.read("run/notes"), "mine\n");
}

#[test]
fn a_later_format_asks_for_an_upgrade() {
    let sandbox = with_a_run();
    sandbox.write("run/_manifest.json", r#"{"format_version": 4}"#);
    sandbox.run("footprint size run").fails(1, &["format version 4", "upgrade"]);
}

#[test]
fn overwriting_a_run_with_a_damaged_manifest_says_what_to_remove() {
    let sandbox = with_a_run();
    let compute = "footprint compute --input logs --output run --overwrite";
    sandbox.ok("truncate -s 100 run/_manifest.json");
    let old = sandbox.results("run");
    sandbox.run(compute).fails(1, &["remove _manifest.json", "stdtime.web"]);
    assert_eq!(sandbox.results("run"), old);
}
