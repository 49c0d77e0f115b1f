//! `--split-by` with SQL, several columns, and `--groups`.

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Files, Sandbox, text_files};

const COUNTRIES: [&str; 5] = ["DE", "fr", "US", "JP", ""];
const INPUT: &str = "--input log.csv --columns time=time,id=url,size=size";

fn with_a_table() -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |place: usize| {
        let object = place * place % 97;
        let kind = ["text", "video"][object % 2];
        format!(
            "{},/{object},{},{},{kind}\n",
            1_700_000_000 + place,
            1000 + object,
            COUNTRIES[place % 5]
        )
    };
    sandbox.write(
        "log.csv",
        "time,url,size,country,kind\n".to_owned() + &(0..1000).map(row).collect::<String>(),
    );
    sandbox
}

/// Each class, as a run of only the requests that meet its condition.
fn one_by_one(sandbox: &Sandbox, classes: &[(&str, &str)]) -> Files {
    let descriptor = |(class, condition): &(&str, &str)| {
        let mut files = sandbox.computed(&format!("{INPUT} --where \"{condition}\""));
        (format!("stdtime.{class}"), files.remove("stdtime.0").unwrap())
    };
    classes.iter().map(descriptor).collect()
}

#[test]
fn an_expression_and_several_columns_give_the_classes_that_conditions_would() {
    let mut sandbox = with_a_table();
    let expected = one_by_one(
        &sandbox,
        &[
            ("large+text", "size > 1050 AND kind = 'text'"),
            ("large+video", "size > 1050 AND kind = 'video'"),
            ("small+text", "size <= 1050 AND kind = 'text'"),
            ("small+video", "size <= 1050 AND kind = 'video'"),
        ],
    );
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let split = "--split-by \"CASE WHEN size > 1050 THEN 'large' ELSE 'small' END, kind\"";
        assert_eq!(text_files(sandbox.computed(&format!("{INPUT} {split}"))), expected);
    });
}

#[test]
fn groups_join_values_and_a_value_that_they_lack_is_counted_and_shown() {
    let mut sandbox = with_a_table();
    let classes = [
        ("America", "country = 'US'"),
        ("Europe", "country IN ('DE', 'fr')"),
        ("ungrouped", "country = 'JP'"),
    ];
    let expected = one_by_one(&sandbox, &classes);
    sandbox.write("regions.csv", "\u{feff}de,Europe\r\nFR,Europe\r\nUS,America\r\n");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let lacking = "200 requests are in the class ungrouped: \"JP\" (200)";
        let flags = format!("{INPUT} --split-by country --groups regions.csv --overwrite");
        sandbox
            .ok(&format!("footprint compute {flags} --output run"))
            .says(&[lacking, "200 skipped"]);
        assert_eq!(text_files(sandbox.results("run")), expected);
        sandbox.ok("footprint size run").says(&[lacking]);
    });
}

#[test]
fn classes_can_be_mixed_only_if_the_logs_show_that_they_share_no_objects() {
    let sandbox = with_a_table();
    for (column, config, code) in
        [("kind", "text add 1\nvideo add 1", 0), ("country", "DE add 1\nUS add 1", 1)]
    {
        sandbox.computed(&format!("{INPUT} --split-by {column}"));
        sandbox.write("both", config);
        let mixed = sandbox.run("footprint mix --input computed --config both --output mixes");
        assert_eq!(mixed.code, Some(code), "{}", mixed.err);
    }
}

#[test]
fn a_split_that_cannot_work_is_refused() {
    let sandbox = with_a_table();
    sandbox.write("twice.csv", "DE,Europe\nde,Asia\n");
    for (flags, code, phrase) in [
        ("--split-by contry", 1, "contry"),
        ("--split-by \"'country'\"", 2, "names no column"),
        ("--split-by 'size * random()'", 2, "the same class each time"),
        ("--split-by 'country) OR (1'", 2, "--split-by takes"),
        ("--split-by country --groups twice.csv", 1, "twice.csv: line 2"),
        ("--groups twice.csv", 2, "--groups"),
    ] {
        sandbox
            .run(&format!("footprint compute {INPUT} --output run {flags}"))
            .fails(code, &[phrase]);
    }
}
