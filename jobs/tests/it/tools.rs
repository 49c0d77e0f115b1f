//! `mix`, `concat`, `unshard`, `t2s` and `t2c` beyond the conformance cases.

use fd_core::Descriptor;
use fd_core::curve::{Fleet, MissCurve};

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Sandbox, text_files};

const A: &str = "# 10 1000 100 0 4 400 0 0\n1 1 1 2 200 0 0\n9 3 2 4 400 0 0\n";
const B: &str = "# 20 4000 100 0 5 1000 0 0\n5 7 3 15 3000 0 0\n";
const A_AND_B: &str =
    "# 30 5000 100 0 9 1400 0 0\n1 8 4 2 200 0 0\n5 8 4 15 3000 0 0\n9 10 5 4 400 0 0\n";

fn with_two_classes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/stdtime.m^f^a", A);
    sandbox.write("in/stdtime.m^f^b.key1", B);
    sandbox.write("both", "m^f^a add 1\nm^f^b add 1\n");
    sandbox
}

#[test]
fn the_mix_of_steady_classes_predicts_their_merged_log() {
    let sandbox = Sandbox::new();
    sandbox.write("all", "web add 1\nvideo add 1\ndownload add 1\n");
    sandbox.ok("footprint generate --output logs --requests 200000 --span 2h --steady; footprint compute --input logs --output classes --split-by map");
    sandbox.ok("footprint mix --input classes --config all --output mixes");
    let [mixed, merged]: [Descriptor; 2] = [
        sandbox.read("mixes/stdtime.all"),
        sandbox.computed("--input logs").remove("stdtime.0").unwrap(),
    ]
    .map(|text| text.parse().unwrap());
    let footprint = merged.header.distinct_bytes;
    let (mixed, merged) = (MissCurve::of_descriptor(&mixed), MissCurve::of_descriptor(&merged));
    let errors = (10..=1000)
        .map(|thousandths| footprint / 1000 * thousandths)
        .map(|size| (Fleet::of_one(&mixed).at(size), Fleet::of_one(&merged).at(size)));
    let worst = errors
        .map(|(a, b)| {
            (a.hit_ratio() - b.hit_ratio())
                .abs()
                .max((a.byte_hit_ratio() - b.byte_hit_ratio()).abs())
        })
        .fold(0.0, f64::max);
    println!("the mix is at most {:.2} points off", worst * 100.0);
    assert!(worst <= 0.01, "{worst}");
}

#[test]
fn bad_input_names_its_place_and_leaves_no_output() {
    let mut sandbox = with_two_classes();
    sandbox.write("in/stdtime.twice", format!("{A}{B}"));
    sandbox.write("in/stdtime.short", "# 5 5 5\n1 2 3\n");
    sandbox.write("in/stdtime.brief", "# 20 4000 10\n");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let cases: [(&str, &[&str]); 8] = [
            (
                "m^f^a add 1\nx add 1\ny add 1",
                &["\"x\" (", "config: line 2", "\"y\"", "--allow-missing"],
            ),
            ("\nm^f^a add fast", &["config: line 2", "\"fast\" is not a scale"]),
            ("m^f^a add 1 0 5", &["config: line 1", "quota"]),
            ("twice add 1", &["stdtime.twice: line 4: a second header"]),
            ("short add 1", &["stdtime.short: line 2: a row has 7 numbers"]),
            ("m^f^a add 1\nm^f^a sub 1", &["m^f^a", "config: line 1", "no requests"]),
            ("m^f^a add 1\nbrief add 1", &["\"brief\"", "--durations"]),
            ("# nothing", &["config: it lists no class"]),
        ];
        for (config, phrases) in cases {
            sandbox.write("configs/config", config);
            sandbox
                .run("cp both configs; footprint mix --input in --config 'configs/*' --output out")
                .fails(1, phrases);
            assert!(!sandbox.path("out").exists());
        }
    });
}

#[test]
fn files_saved_on_windows_or_with_tabs_give_the_same_mix() {
    let sandbox = with_two_classes();
    sandbox.ok(r"sed -i '1s/^/\xef\xbb\xbf/; s/ /\t/g; s/$/\r/' in/* both; footprint mix --input in --config both --output out");
    assert_eq!(sandbox.read("out/stdtime.both"), A_AND_B);
}

#[test]
fn configs_come_from_a_glob_or_a_customer_map() {
    let sandbox = with_two_classes();
    sandbox.ok("mkdir configs; cp both configs/both.key2; printf 'm^f^a add 1\\nabsent add 1\\n' >configs/one");
    sandbox
        .ok("footprint mix --input in --config 'configs/*' --output out --allow-missing")
        .says(&["\"absent\""]);
    sandbox.write("customers", "1 m f m^f^a\n2 m f m^f^b\n3 m f m^f^b\n");
    sandbox.ok("PER_MAP_PER_CONFIG=true CUSTOMER_MAP_S3_KEY=customers FD_LOCAL_DEBUG_DIR=debug footprint mix --input in --output out");
    let expected = [("stdtime.both", A_AND_B), ("stdtime.m^f", A_AND_B), ("stdtime.one", A)];
    assert_eq!(
        text_files(sandbox.results("out")),
        expected.map(|(name, text)| (name.into(), text.into())).into()
    );
    assert_eq!(sandbox.names("debug/m^f/input"), ["customers", "stdtime.m^f^a", "stdtime.m^f^b"]);
    assert_eq!(sandbox.read("debug/m^f/output/stdtime.m^f"), A_AND_B);
    sandbox.run("cp in/*b.key1 'in/stdtime.m^f^b.key2'; footprint mix --input in --config both --output out").fails(1, &["key1", "key2"]);
}

#[test]
fn classes_that_share_objects_are_not_mixed() {
    let sandbox = Sandbox::with_logs(2000);
    sandbox.ok("footprint compute --input logs --output run --split-by site --served-and-misses --prewarm 1h --where \"map <> 'web'\"");
    sandbox.run("printf '1 add 1\\n1^miss add 1' >config; footprint mix --input run --config config --output out").fails(1, &["share objects"]);
    let refusal = sandbox.run("printf '1 add 1\\n2 add 1' >config; footprint mix --input run --config config --output out").fails(1, &["share objects"]);
    sandbox.ok(refusal.err.lines().last().unwrap());
    assert_eq!(
        sandbox.results("POOLED"),
        sandbox.computed("--input logs --prewarm 1h --maprules video,download")
    );

    sandbox.computed("--input logs --servers 192.0.2.0,192.0.2.1 --url-bucket 2 --reducers 4");
    let mix = |other: u8| {
        sandbox.run(&format!("printf '0 add 1\\n{other} add 1' >config; footprint mix --input computed --config config --output out"))
    };
    mix(1).ok();
    mix(2).fails(1, &["share objects"]);
}

#[test]
fn a_folder_converts_in_one_job_and_no_input_is_replaced() {
    let sandbox = with_two_classes();
    sandbox.write("in/nested/stdtime.other", A);
    sandbox.ok("T2S_INPUT_PREFIX=in T2S_OUTPUT_PREFIX=out footprint t2s; footprint t2c --input in --output out");
    sandbox.ok("footprint unshard --input in --output out --factor 2").says(&["divided by 2"]);
    assert_eq!(sandbox.names("out").len(), 6);
    assert_eq!(
        sandbox.ok("footprint t2s --input 'in/stdtime.m^f^b' --output -").out,
        "# 20 4000 100 5 1000 0 0\n7 15 75.0 3000 75.0\n"
    );
    sandbox
        .run("footprint unshard --input in --output in/nested/.. --factor 2")
        .fails(1, &["its own input"]);
    assert_eq!(sandbox.read("in/stdtime.m^f^a"), A);
}
