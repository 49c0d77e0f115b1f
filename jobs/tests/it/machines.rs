//! `plan --machines`. Its search and its figures are tested against naive sites in `fd-core`.

use crate::designs::{PLAN, number, planned, with_logs_and_prices};
use crate::support::Sandbox;
use crate::support::cluster::Cluster;

const MACHINES: &str = "
[[machine]]
name = 'small <b>'
monthly = 1.5
disk = '300MB'
ram = '30MB'
link = '2Mbit/s'
writes_per_day = 4

[[machine]]
name = 'large'
monthly = 4
disk = '1GB'
";
const FLAGS: &str = "--prices prices.toml --machines machines.toml";

fn with_machines() -> Sandbox {
    let sandbox = with_logs_and_prices();
    sandbox.write("machines.toml", MACHINES);
    sandbox
}

#[test]
fn an_order_is_within_its_limits_and_is_the_same_on_a_cluster() {
    let mut sandbox = with_machines();
    sandbox.write("machines.toml", MACHINES.split("\n\n").next().unwrap());
    let flags = format!("{FLAGS} --survive server --no-forecast");
    let plan = planned(&sandbox, &flags);
    let sites = plan["machines"].as_object().unwrap();
    assert!(sites.contains_key("1") && sites.contains_key("2"));
    for (site, bought) in sites {
        let count = number(&bought["count"]);
        assert!((count - 1.0) * 2e6 >= number(&bought["peak_bits_per_second"]), "{site}");
        assert!(number(&bought["writes_per_day"]) <= 4.0, "{site}");
        assert_eq!(number(plan["edges"].get(site).unwrap_or(&plan["parent_bytes"])), count * 300e6);
    }
    let of_machines: f64 = sites.values().map(|bought| 1.5 * number(&bought["count"])).sum();
    assert_eq!(
        number(&plan["cost"]["edge_storage"]) + number(&plan["cost"]["parent_storage"]),
        of_machines
    );
    let peak = |design: &serde_json::Value| number(&design["origin_peak_bits_per_second"]);
    assert!(peak(&plan["failures"]["site"]) >= peak(&plan["failures"]["server"]));
    assert!(peak(&plan["failures"]["server"]) >= peak(&plan));
    let page = sandbox.read("plan/report.html");
    assert!(
        page.contains("What to order")
            && page.contains("If a part is lost")
            && !page.contains("small <b>")
    );

    assert_eq!(planned(&sandbox, &format!("{flags} --partitions 5 --batch-rows 700")), plan);
    let _cluster = Cluster::start(&mut sandbox);
    assert_eq!(planned(&sandbox, &flags), plan);
}

#[test]
fn a_site_of_machines_does_what_as_many_shards_do() {
    let sandbox = with_machines();
    let plan = planned(&sandbox, &format!("{FLAGS} --today '3xsmall <b>'"));
    sandbox.ok("footprint compute --input logs --split-by site --shards 3 --cache lru,ram=30MB --sizes 900MB --output run");
    let rows = sandbox.run("footprint size run --cache lru,ram=30MB --json").json();
    for key in ["hit_ratio", "byte_hit_ratio", "written_bytes", "ram_hit_ratio"] {
        assert_eq!(number(&plan["today"]["replayed"][key]), number(&rows[2]["warm"][key]), "{key}");
    }
}

#[test]
fn an_earlier_order_is_todays() {
    let sandbox = with_machines();
    let earlier = planned(&sandbox, FLAGS);
    sandbox.ok("mv plan earlier");
    let today = &planned(&sandbox, &format!("{FLAGS} --today ./earlier"))["today"];
    assert_eq!(
        [&today["machines"], &today["monthly_cost"]],
        [&earlier["machines"], &earlier["monthly_cost"]]
    );
    sandbox.ok(&format!("{PLAN} {FLAGS}")).says(&["Order ", "Link load", "All of "]);
}

#[test]
fn a_bad_machine_or_flag_is_refused_before_the_logs_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("prices.toml", "origin_transfer = 0.08");
    sandbox.write("machines.toml", MACHINES.replace("link", "lnik"));
    sandbox
        .run(&format!("{PLAN} {FLAGS}"))
        .fails(1, &["machines.toml: line 7", "did you mean link?"]);
    sandbox.write("machines.toml", MACHINES);
    for (flags, phrase) in [
        ("--today 3xhuge", "has only \"small <b>\", \"large\""),
        ("--today 1TB", "as in --today 3xsmall"),
        ("--step 1TB", "do not go together"),
        ("--min-edge 2TB", "too small"),
        ("--edge lru,block=512MB", "too small to hold any object"),
        ("--budget 2 --survive server", "below the price"),
    ] {
        sandbox.run(&format!("{PLAN} {FLAGS} {flags}")).fails(2, &[phrase]);
    }
    sandbox
        .run(&format!("{PLAN} --prices prices.toml --survive server"))
        .fails(2, &["needs --machines"]);
}

#[test]
fn a_limit_that_no_design_keeps_is_named_with_its_site() {
    let sandbox = with_machines();
    sandbox.write(
        "machines.toml",
        "[[machine]]\nname = 'a'\nmonthly = 1\ndisk = '1GB'\nlink = '1kbit/s'",
    );
    sandbox.run(&format!("{PLAN} {FLAGS}")).fails(1, &["their links cannot carry the peak of"]);
    sandbox.run(&format!("{PLAN} --min-edge-hit-ratio 99%")).fails(1, &["no size lets the edge"]);
}

#[test]
fn the_example_files_give_an_order() {
    let sandbox = with_logs_and_prices();
    sandbox.write("prices.toml", include_str!("../../../conf/prices.example.toml"));
    sandbox.write("machines.toml", include_str!("../../../conf/machines.example.toml"));
    sandbox
        .ok(&format!("{PLAN} {FLAGS}"))
        .says(&["Order 2 × small in all, for 2 edges", "USD a month"]);
}
