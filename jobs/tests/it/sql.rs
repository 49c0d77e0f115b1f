//! Users' own SQL: the docs' examples, the example jobs, and parameters.

use itertools::Itertools;

use crate::support::cluster::{Cluster, here_and_on_a_cluster};
use crate::support::{Sandbox, line, project};

fn with_a_run() -> Sandbox {
    let sandbox = Sandbox::with_logs(4000);
    sandbox.ok(&format!("footprint compute --input logs --output classes --split-by map; cp -r '{0}/conf' '{0}/jobs/examples' .", project().display()));
    sandbox
}

#[test]
fn every_example_in_the_docs_gives_rows_here_and_the_same_on_a_cluster() {
    let docs = std::fs::read_to_string(project().join("docs/sql.md")).unwrap();
    let examples = docs
        .split("```sql\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap())
        .collect_vec();
    let mut sandbox = with_a_run();
    let results = |sandbox: &Sandbox| {
        examples.iter().map(|sql| sandbox.query(sql).lines().sorted().join("\n")).collect_vec()
    };
    let here = results(&sandbox);
    assert!(here.iter().all(|rows| !rows.is_empty()), "{here:?}");
    let _cluster = Cluster::start(&mut sandbox);
    assert_eq!(results(&sandbox), here);
    let functions = sandbox.query("SELECT DISTINCT routine_name FROM information_schema.routines WHERE routine_name LIKE 'fd\\_%'");
    assert!(!functions.is_empty());
    for function in functions.lines().chain(fd_udfs::table_function_names()) {
        assert!(
            examples.iter().any(|sql| sql.contains(&format!("{function}("))),
            "{function} has no example"
        );
    }
}

#[test]
fn the_example_jobs_agree_with_the_commands() {
    let mut sandbox = with_a_run();
    let configs = [("today", "1"), ("triple-rate", "3"), ("triple-catalogue", "1 3/1")];
    configs.iter().for_each(|(name, video)| {
        sandbox.write(
            &format!("configs/{name}"),
            format!("web add 1\ndownload add 1\nvideo add {video}\n"),
        )
    });
    sandbox.ok("footprint mix --input classes --config configs --output mixes; footprint t2s --input mixes/stdtime.today --output curve");
    sandbox.query("COPY (SELECT map AS tenant, time AS read_at, md5 AS blob, size AS length FROM cdn_logs('logs')) TO 'reads.parquet'");
    sandbox.ok("footprint compute --input reads.parquet --format parquet --columns time=read_at,id=blob,size=length,map=tenant --split-by map --output tenants");
    let top = sandbox.query("SELECT cpcode, sum(size) AS bytes FROM (SELECT DISTINCT cpcode, id, size FROM cdn_logs('logs')) GROUP BY 1 ORDER BY bytes DESC LIMIT 10");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        sandbox.ok("rm -rf out; footprint run examples/logs_to_curve.sql --set logs=logs --set output=out/curve; cmp curve out/curve");
        let what_if = "footprint run examples/what_if_it_triples.sql --set run=classes --set size=100MiB --set output=out/mixes --set class=";
        sandbox.run(&format!("{what_if}vidoe")).fails(1, &["no descriptor to write"]);
        sandbox.ok(&format!("{what_if}video; diff -r mixes out/mixes")).says(&["triple-catalogue"]);
        assert_eq!(sandbox.ok("footprint run examples/top_customers.sql --set logs=logs --csv | tail -n +2 | cut -d, -f1,2").out.trim_end(), top);
        sandbox.ok("footprint run examples/parquet_table.sql --set table=reads.parquet --set output=out/tenants; diff -r -x '_*' tenants out/tenants");
    });
}

#[test]
fn a_parameter_is_a_value_whatever_it_holds() {
    let mut sandbox = Sandbox::new();
    let hostile = "x'; COPY (SELECT 1) TO 'owned.csv'; -- $n";
    sandbox.set("TEXT", hostile);
    sandbox.write("job.sql", "SELECT $text AS text, '$n' AS quoted, 2 * $n AS twice, greatest($n, $n + 9) AS most, $n = 'x' AS is_x FROM generate_series(1, 100) WHERE value > $n LIMIT $n");
    let rows = sandbox.run("footprint run job.sql --set \"text=$TEXT\" --set n=91 --json").json();
    assert_eq!(
        (rows.as_array().unwrap().len(), &rows[0]),
        (
            9,
            &serde_json::json!({"text": hostile, "quoted": "$n", "twice": 182, "most": 100, "is_x": false})
        )
    );
    assert!(!sandbox.path("owned.csv").exists());
    sandbox.run("footprint run job.sql --set n=1").fails(2, &["line 1: $text has no value"]);
    sandbox
        .run("footprint run job.sql --set n=1 --set text= --set txt=")
        .fails(2, &["has no $txt"]);
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    assert_eq!(
        Sandbox::new().ok("footprint sql --csv <<<\"SELECT '=1+1' AS a, '-5' AS b, -5 AS c\"").out,
        "a,b,c\n'=1+1,-5,-5\n"
    );
}

#[test]
fn mistakes_in_a_job_name_their_place() {
    let sandbox = with_a_run();
    let run = |sql: &str| {
        sandbox.write("job.sql", format!("SELECT 1;\n\n{sql}"));
        sandbox.run("footprint run job.sql")
    };
    run("SELECT * FROM cdn_logs('logs', maprule => 'h')")
        .fails(2, &["job.sql: line 3", "maprules"]);
    run("SELECT (SELECT requests FROM read_stdtime('classes'))").fails(1, &["more than one row"]);
    run("SELECT * FROM stack_distance((SELECT * FROM cdn_logs('logs', served_and_misses => true)), class => site)").fails(2, &["two streams"]);
    run("SELECT * FROM stack_distance((SELECT 1 AS time, 1 AS id))").fails(2, &["size => COLUMN"]);
    run("SELECT * FROM stack_distance((SELECT 1 AS time, NULL::int AS id, 1 AS size))")
        .fails(1, &["id is null"]);
    run("SELECT * FROM stack_distance((SELECT 1700000000000 AS time, 1 AS id, 1 AS size))")
        .fails(1, &["Unix seconds"]);
    run("SELECT fd_mix(descriptor, 1, 1, 'add', class) FROM (VALUES ('x')) AS t (class) LEFT JOIN read_stdtime('classes') USING (class)").fails(1, &["x: it has no descriptor"]);
    run("COPY (SELECT '../x' AS class, descriptor FROM read_stdtime('classes') LIMIT 1) TO 'out' STORED AS STDTIME").fails(1, &["leave the folder"]);
}

#[test]
fn joins_limits_and_windows_give_the_same_rows_on_a_cluster() {
    let mut sandbox = Sandbox::with_logs(2000);
    let queries = [
        "SELECT n, count(id) FROM (VALUES (3000), (5000), (1e12)) AS t (n) LEFT JOIN cdn_logs('logs') ON size > n GROUP BY n",
        "SELECT n FROM (VALUES (1000), (7), (2001)) AS t (n) WHERE n NOT IN (SELECT cpcode FROM cdn_logs('logs'))",
        "SELECT count(*) FROM cdn_logs('logs') WHERE size > (SELECT avg(size) FROM cdn_logs('logs'))",
        "SELECT count(*) FROM (SELECT * FROM cdn_logs('logs') LIMIT 7)",
        "SELECT count(*) FROM (SELECT * FROM stack_distance((SELECT * FROM cdn_logs('logs', reducers => 50))) LIMIT 3)",
        "SELECT map, max(n) FROM (SELECT map, row_number() OVER (PARTITION BY map ORDER BY time) AS n FROM cdn_logs('logs')) GROUP BY map",
        "SELECT count(*) FROM (SELECT id FROM cdn_logs('logs') UNION ALL SELECT 1 UNION ALL SELECT id FROM cdn_logs('logs'))",
        "SELECT n, count(*) FROM cdn_logs('logs') JOIN (VALUES (1000), (2000)) AS t (n) ON cpcode = n WHERE id NOT IN (SELECT id FROM cdn_logs('logs') WHERE hit) GROUP BY n",
        "WITH m AS (SELECT map, count(*) AS n FROM cdn_logs('logs') GROUP BY map)
         SELECT a.map, b.map, c.n FROM m a LEFT JOIN m b ON b.n > a.n LEFT JOIN m c ON c.map = b.map",
        "SELECT DISTINCT map FROM cdn_logs('logs') WHERE cpcode >= ALL (SELECT DISTINCT cpcode FROM cdn_logs('logs') WHERE cpcode <= 3000)",
        "SELECT count(*) FROM stack_distance((SELECT * FROM cdn_logs('logs/*.0_*'))) CROSS JOIN cdn_logs('logs')",
        "SELECT sum((SELECT 2)) FROM cdn_logs('logs')",
        "SELECT count(*) FROM generate_series(1, 3) AS a CROSS JOIN range(2) AS b CROSS JOIN cdn_logs('logs')",
    ];
    let results =
        |sandbox: &Sandbox| queries.map(|sql| sandbox.query(sql).lines().sorted().join(" "));
    let here = results(&sandbox);
    assert_eq!([&*here[1], &here[3], &here[4], &here[6]], ["7", "7", "3", "4001"]);
    assert_eq!(here[9..], ["download", "2000", "4000", "12000"]);
    let _cluster = Cluster::start(&mut sandbox);
    assert_eq!(results(&sandbox), here);
}

#[test]
fn a_view_or_table_of_a_sample_is_scaled_as_the_sample_is() {
    let sandbox = Sandbox::with_logs(2000);
    let (sample, replay) =
        ("SELECT * FROM cdn_logs('logs', sample => 4)", "SELECT descriptor FROM stack_distance");
    let direct = sandbox.query(&format!("{replay}(({sample}))"));
    for kind in ["VIEW", "TABLE"] {
        assert_eq!(
            sandbox.query(&format!("CREATE {kind} t AS {sample}; {replay}(t)")),
            direct,
            "{kind}"
        );
    }
}

#[test]
fn subqueries_that_differ_only_in_what_they_read_keep_their_own_values() {
    let mut sandbox = Sandbox::new();
    sandbox.write("one", line(0, 1, 5));
    sandbox.write("two", line(0, 1, 5).repeat(2));
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let [one, two] =
            ["one", "two"].map(|log| format!("(SELECT count(*) FROM cdn_logs('{log}'))"));
        assert_eq!(sandbox.query(&format!("SELECT {one} AS a, {two} AS b")), "1,2");
    });
}
