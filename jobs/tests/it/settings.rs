//! Flags, variables and the settings file.

use crate::support::{Sandbox, line, project, text_files};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let sandbox = Sandbox::with_logs(500);
    sandbox.write("job.toml", "\u{feff}input = [\"logs\"]\r\noverwrite = true\r\n[compute]\r\noutput = \"run\"\r\nreducers = 2\r\nserial_info = false\r\n");
    let descriptors = |variables: &str, flags: &str| {
        sandbox.ok(&format!("{variables} footprint compute --settings job.toml {flags}"));
        text_files(sandbox.results("run")).len()
    };
    let counts = [
        descriptors("", ""),
        descriptors("NUM_REDUCERS=", ""),
        descriptors("NUM_REDUCERS=3", ""),
        descriptors("NUM_REDUCERS=3", "--reducers 5"),
    ];
    assert_eq!(counts, [2, 2, 3, 5]);
    assert_eq!(
        ["0", "false", "1", "TRUE"]
            .map(|value| descriptors(&format!("FD_MAPREDUCE_WRITE_SERIAL_INFO_FILE={value}"), "")),
        [2, 2, 4, 4]
    );
    assert_eq!(sandbox.manifest("run")["settings"]["reducers"], "2");

    sandbox.ok("echo 'split-by = \"site\"' >>job.toml");
    assert_eq!(
        ["0", "1"].map(|value| descriptors(&format!("FD_MAPREDUCE_SPLIT_BY_MAPID={value}"), "")),
        [2, 3]
    );
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.write("log", line(0, 1, 5));
    sandbox.write("typo.toml", "maprule = 'h'");
    let compute = |variables: &str, flags: &str| {
        sandbox.run(&format!("{variables} footprint compute --input log --output run {flags}"))
    };
    compute("FD_MAPREDUCE_MAPRULE=h", "").fails(2, &["did you mean FD_MAPREDUCE_MAPRULES?"]);
    compute("", "--settings typo.toml").fails(2, &["typo.toml", "did you mean maprules?"]);
    compute("FD_MAPREDUCE_SAMPLE_BUCKETS=4", "").fails(2, &["sampling is off"]);
    compute("", "--misses-only --served-and-misses").fails(2, &["exclude each other"]);
    compute("", "--prewarm-from-start-time").fails(2, &["needs --start-time"]);
    compute("", "--serials 1-3 --reducers 2048").fails(2, &["--reducers"]);
    compute("", "--thin 101").fails(2, &["0 to 100"]);
    compute("FD_MAPREDUCE_NODELEN=5 FD_MAPREDUCE_RAM_SIZE=64 FD_MAPREDUCE_REGION_IP_IN_LOG=1", "")
        .ok();
}

#[test]
fn a_flag_with_no_effect_is_an_error_and_a_variable_gets_a_line() {
    let sandbox = Sandbox::with_logs(50);
    sandbox.write("short", line(0, 1, 5));
    let cases = [
        ("--input logs --split-by site", "--reducers 8", "NUM_REDUCERS=8"),
        ("--input short", "--ttl", "FD_MAPREDUCE_CONSIDER_TTL=1"),
        ("--input logs", "--accounts acme", "FD_MAPREDUCE_ACCOUNTS=acme"),
    ];
    for (job, flag, variable) in cases {
        let compute = format!("footprint compute --output run --overwrite {job}");
        let has_no_effect =
            |given: &str| format!("{} has no effect", given.split([' ', '=']).next().unwrap());
        sandbox.run(&format!("{compute} {flag}")).fails(2, &[&has_no_effect(flag)]);
        sandbox.ok(&format!("{variable} {compute}")).says(&[&has_no_effect(variable)]);
    }
}

#[test]
fn a_bad_value_in_a_settings_file_names_the_file() {
    let sandbox = Sandbox::with_logs(10);
    for setting in ["thin = 101", "format = 'squib'", "reducers = 'many'", "where = 'size >'"] {
        sandbox.write("job.toml", setting);
        sandbox
            .run("footprint compute --input logs --output run --settings job.toml")
            .fails(2, &["job.toml"]);
    }
}

#[test]
fn inspect_keeps_the_requests_that_compute_does() {
    let mut sandbox = Sandbox::with_logs(400);
    // It looks at no more than three files.
    sandbox.ok("cat logs/* >all; rm logs/*; mv all logs/all.gz");
    sandbox.write("job.toml", "input = ['logs']\n[compute]\nsplit-by = 'site'\nmaprules = 'web'\n");
    sandbox.set("FD_SETTINGS", "job.toml");
    sandbox.set("FD_MAPREDUCE_SPLIT_BY_MAPID", "1");
    let lines = |command: &str| {
        let ran = sandbox.ok(&format!("footprint {command} 2>&1"));
        ran.out.lines().find(|line| line.starts_with("Lines:")).expect(&ran.out).to_owned()
    };
    assert_eq!(lines("inspect"), lines("compute --output run"));
    let kept = sandbox.query("SELECT count(*) FROM cdn_logs('logs') WHERE map = 'web'");
    assert!(lines("inspect").contains(&format!("{kept} kept")));
}

#[test]
fn small_numeric_ids_are_spread_over_the_url_buckets() {
    let sandbox = Sandbox::new();
    let requests: String = (0..400).map(|id| format!("{},{id},5\n", 1_700_000_000 + id)).collect();
    sandbox.write("log", format!("time,id,size\n{requests}"));
    assert_eq!(
        text_files(sandbox.computed("--input log --format csv --url-bucket 4 --reducers 4")).len(),
        4
    );
}

#[test]
fn the_example_settings_and_configs_work() {
    let sandbox = Sandbox::with_logs(2000);
    let conf = project().join("conf");
    sandbox.ok(&format!("cp -r '{}' examples", conf.display()));
    sandbox.ok("footprint compute --settings examples/settings.example.toml --prewarm 0");
    sandbox.ok("for tool in mix concat; do footprint $tool --input classes --config examples/$tool.example --output out; done");
    assert_eq!(
        sandbox.names("out"),
        [
            "_mix.concat.example",
            "_mix.mix.example",
            "stdtime.concat.example",
            "stdtime.mix.example"
        ]
    );
}

#[test]
fn completions_know_the_commands_and_flags() {
    let complete = "source <(footprint completions bash); COMP_WORDS=(footprint compute --redu); COMP_CWORD=2; _footprint footprint --redu compute; echo $COMPREPLY";
    assert_eq!(Sandbox::new().ok(complete).out, "--reducers\n");
}

#[test]
fn the_docs_name_every_old_variable() {
    let docs = std::fs::read_to_string(project().join("docs/migration.md")).unwrap();
    let help = Sandbox::new()
        .ok("for command in compute mix concat unshard t2s t2c; do footprint $command --help; done")
        .out;
    let variables: Vec<_> = help
        .split("[env:")
        .skip(1)
        .filter_map(|rest| rest.split(']').next())
        .map(str::trim)
        .collect();
    let old = variables.into_iter().filter(|name| {
        let is_a_clouds =
            ["AWS_", "AZURE_", "GCS_", "GOOGLE_"].iter().any(|start| name.starts_with(start));
        !is_a_clouds && (!name.starts_with("FD_") || name.starts_with("FD_MAPREDUCE_"))
    });
    let missing: Vec<_> = old
        .filter(|name| !docs.contains(&format!("{}`", name.trim_start_matches("FD_MAPREDUCE_"))))
        .collect();
    assert!(missing.is_empty() && help.contains("NUM_REDUCERS"), "{missing:?}");
}

#[test]
fn plans_help_has_the_usual_flags_and_points_to_the_rest() {
    let sandbox = Sandbox::new();
    let short = sandbox.ok("footprint plan -h").says(&["--prices", "--machines", "--today"]).out;
    let long =
        sandbox.ok("footprint plan --help").says(&["--min-edge", "--shards", "compute --help"]).out;
    assert!(short.lines().count() < 45 && long.lines().count() < 160, "{short}{long}");
}
