//! Flags, variables and the settings file.

use crate::support::{Sandbox, line, project};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let sandbox = Sandbox::with_logs(500);
    sandbox.write("job.toml", "\u{feff}input = [\"logs\"]\r\noverwrite = true\r\n[compute]\r\noutput = \"run\"\r\nreducers = 2\r\nserial_info = false\r\n");
    let descriptors = |variables: &str, flags: &str| {
        sandbox.ok(&format!("{variables} footprint compute --settings job.toml {flags}"));
        sandbox.results("run").len()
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
fn the_example_settings_and_configs_work() {
    let sandbox = Sandbox::with_logs(2000);
    let conf = project().join("conf");
    sandbox.ok(&format!("cp -r '{}' examples", conf.display()));
    sandbox.ok("footprint compute --settings examples/settings.example.toml --prewarm 0");
    sandbox.ok("for tool in mix concat; do footprint $tool --input classes --config examples/$tool.example --output out; done");
    assert_eq!(sandbox.names("out"), ["stdtime.concat.example", "stdtime.mix.example"]);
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
        !name.starts_with("AWS_") && (!name.starts_with("FD_") || name.starts_with("FD_MAPREDUCE_"))
    });
    let missing: Vec<_> = old
        .filter(|name| !docs.contains(&format!("{}`", name.trim_start_matches("FD_MAPREDUCE_"))))
        .collect();
    assert!(missing.is_empty() && help.contains("NUM_REDUCERS"), "{missing:?}");
}
