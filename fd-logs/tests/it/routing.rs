//! How objects are spread over numbered classes.

use std::collections::HashMap;

use fd_core::base::scramble;
use fd_logs::Column;
use itertools::Itertools;

use crate::support::{column, trace_record};

const OBJECTS: u64 = 8000;
const URL_BUCKETS: &str = "--url-bucket 8 --reducers 8";
const HOT_SERIAL: &str = "--serials 7 --reducers 2056";

/// Small and sequential, spaced as disk blocks are, and like timestamps.
fn numeric_ids() -> [Vec<u64>; 3] {
    let ids = |first: u64, step: u64| (0..OBJECTS).map(|n| first + n * step).collect();
    [ids(0, 1), ids(0, 4096), ids(1_709_632_800_000_000_000, 1_000_000)]
}

fn table(ids: &[u64]) -> String {
    let rows: String = ids.iter().map(|id| format!("1709632800,{id},5,7\n")).collect();
    format!("time,id,size,serial\n{rows}")
}

fn classes_of_table(flags: &str, ids: &[u64]) -> Vec<String> {
    column(&format!("--format csv {flags}"), Column::Class, table(ids))
}

/// Checks that there are this many groups, each within a third of an equal share.
#[track_caller]
fn assert_even<T: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>, groups: usize) {
    let counts: HashMap<T, usize> = items.into_iter().counts();
    let share = counts.values().sum::<usize>() / groups;
    assert_eq!(counts.len(), groups);
    assert!(
        counts.values().all(|count| count.abs_diff(share) < share / 3),
        "{:?}",
        counts.values()
    );
}

#[test]
fn url_buckets_spread_the_numeric_ids_of_a_table() {
    for ids in numeric_ids() {
        assert_even(classes_of_table(URL_BUCKETS, &ids), 8);
    }
}

#[test]
fn url_buckets_spread_the_ids_of_a_trace() {
    for ids in numeric_ids() {
        let trace = ids.iter().flat_map(|id| trace_record(7, *id, 5)).collect_vec();
        let flags = format!("--format oracle-general {URL_BUCKETS}");
        assert_even(column(&flags, Column::Class, trace), 8);
    }
}

#[test]
fn a_hot_serial_spreads_numeric_ids() {
    for ids in numeric_ids() {
        assert_even(classes_of_table(HOT_SERIAL, &ids), 8);
    }
}

#[test]
fn a_sample_fills_every_bucket() {
    for ids in numeric_ids() {
        assert_even(classes_of_table(&format!("{URL_BUCKETS} --sample 8"), &ids), 8);
    }
}

#[test]
fn buckets_are_independent_of_shards_and_of_the_stack_table() {
    // The default sharding takes the low half of the hash, and the table the high half.
    for shift in [0, 32, 48, 56, 62] {
        for ids in numeric_ids() {
            for flags in [URL_BUCKETS, HOT_SERIAL] {
                let bits = ids.iter().map(|id| (scramble(*id) >> shift) % 4);
                assert_even(classes_of_table(flags, &ids).into_iter().zip(bits), 32);
            }
        }
    }
}

#[test]
fn a_storelog_id_is_bucketed_by_its_first_digits() {
    let line = "mm1:7:1709632800:0305000000000001:9:9:5";
    assert_eq!(column(URL_BUCKETS, Column::Class, line), ["5"]);
    assert_eq!(column(HOT_SERIAL, Column::Class, line), ["2051"]);
}

#[test]
fn a_hashed_id_is_bucketed_by_its_first_digits() {
    // By `md5sum`, this name's digest begins 074D.
    let log = "time,id,size,serial\n1709632800,example.com/a,5,7\n";
    assert_eq!(column(&format!("--format csv {URL_BUCKETS}"), Column::Class, log), ["5"]);
    assert_eq!(column(&format!("--format csv {HOT_SERIAL}"), Column::Class, log), ["2055"]);
}
