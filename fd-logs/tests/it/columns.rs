//! The columns that a scan gives, and those that a replay needs.

use fd_logs::{Column, Format};
use itertools::Itertools;

use crate::support::{column, generated, rules, streamed_formats};

const BY_CUSTOMER: &str = "--split-by-vcd-map-network --vcd-map-network-file customers";

/// Gives the different weights of 200 objects of one mapname and network.
fn weights(flags: &str, mapname: &str, network: &str) -> Vec<String> {
    let line = |id| format!("m:7:1709632800:{id:016X}:9:9:5:t:1:{network}:{mapname}:31:9:AMD\n");
    let log: String = (0..200).map(line).collect();
    column(flags, Column::SampleWeight, log).into_iter().unique().collect()
}

fn replay_columns(flags: &str) -> String {
    rules(flags).unwrap().replay_columns().into_iter().map(Column::name).join(" ")
}

#[test]
fn a_column_is_found_by_its_name() {
    for column in Column::ALL {
        assert_eq!(Column::named(column.name()), Some(*column));
    }
    assert_eq!(Column::named("weight"), None);
}

#[test]
fn each_column_has_its_own_field() {
    let line = "web:2055:1709632800.250:00AB00000000CDEF:100:90:5:o:1:f:mm1:31:9:AMD";
    let shown = |one: &Column| format!("{one}={}", column("--reducers 4", *one, line)[0]);
    let expected = "class=3 time=1709632800250 id=48132221017574895 size=100 bytes=90 host= path= \
        status= hit=false site=31 server= map=web serial=2055 cpcode=5 vcd=9 mapname=mm1 network=f \
        max_age= md5=00AB00000000CDEF stream=served routing_key=7 size_may_grow=false log_order=1 \
        sample_weight= ties_as_text=true revalidated=false size_is_a_part=false is_range=true \
        cache_verdict=miss key_query= key_stem=48132221017574895 agent_header=";
    assert_eq!(Column::ALL.iter().map(shown).join(" "), expected);
}

#[test]
fn a_line_that_is_not_sampled_has_no_weight() {
    assert_eq!(weights("", "mm1", "f"), [""]);
    assert_eq!(weights("--sample 1", "mm1", "f"), [""]);
}

#[test]
fn a_sampled_line_weighs_as_much_as_the_objects_it_stands_for() {
    assert_eq!(weights("--sample 4", "mm1", "f"), ["4"]);
    assert_eq!(weights("--sample-on-attempt 0 --sample-buckets 3", "mm1", "f"), ["3"]);
}

#[test]
fn an_override_gives_its_scale_to_its_own_lines() {
    for (rate, weight) in [("1:10", "10"), ("3:1", "1"), ("1:1", "")] {
        let flags = format!("{BY_CUSTOMER} --sample 2 --sample-buckets-override mm1:f:{rate}");
        assert_eq!(weights(&flags, "mm1", "f"), [weight]);
        assert_eq!(weights(&flags, "h", "s"), ["2"]);
    }
}

#[test]
fn an_override_needs_its_customers_named_for_it() {
    let flags = "--split-by-vcd-map-network --vcd-map-network-file misnamed --sample 2";
    let error = rules(&format!("{flags} --sample-buckets-override mm1:f:1:10")).unwrap_err();
    assert!(error.contains("named mapname^network^…, but line 1"), "{error}");
}

#[test]
fn only_storelog_orders_ties_as_text() {
    for format in streamed_formats() {
        let flags = format!("--format {format}");
        let expected = format == Format::Storelog;
        assert_eq!(rules(&flags).unwrap().ties_as_text(), expected);
        assert_eq!(column(&flags, Column::TiesAsText, generated(format))[0], expected.to_string());
    }
}

#[test]
fn a_replay_of_storelog_needs_no_order() {
    assert_eq!(replay_columns(""), "class time id size bytes hit serial cpcode max_age");
}

#[test]
fn a_replay_of_a_trace_needs_no_bytes() {
    let expected = "class time id size hit serial cpcode max_age size_may_grow log_order";
    assert_eq!(replay_columns("--format oracle-general"), expected);
}

#[test]
fn a_replay_of_a_sample_needs_its_weight() {
    assert_eq!(replay_columns("--sample 2"), replay_columns("") + " sample_weight");
}

#[test]
fn a_replay_of_misses_needs_the_stream() {
    for flags in ["--misses-only", "--served-and-misses"] {
        assert_eq!(replay_columns(flags), replay_columns("") + " stream");
    }
}
