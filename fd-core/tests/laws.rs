//! The laws of the descriptor calculus, and the text formats under damage.

use fd_core::descriptor::RowTraffic;
use fd_core::descriptor::concat::{Machines, concat};
use fd_core::descriptor::config::{parse_concat, parse_customers, parse_mix};
use fd_core::descriptor::mix::Operation::{self, Add, Sub};
use fd_core::descriptor::mix::{Durations, Mix, MixError, Term};
use fd_core::text::decode;
use fd_core::{Descriptor, Factor, GapRule, Header, Row};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Consistent descriptors: the header has the rows' traffic, and some first requests of 999 bytes.
fn descriptors() -> impl Strategy<Value = Descriptor> {
    let columns = [0..5000_u64, 0..900, 1..1000, 1..1 << 40, 0..1 << 30, 0..50];
    let rows_by_gap = btree_map(0..300_u64, columns, 0..40);
    (rows_by_gap, 1..5000_u64).prop_map(|(rows_by_gap, first_requests)| {
        let mut rows = Vec::new();
        for (gap, [distance_mib, distance_objects, traffic @ ..]) in rows_by_gap {
            let traffic = RowTraffic::from_numbers(traffic);
            rows.push(Row { gap, distance_mib, distance_objects, traffic });
        }
        let [requests, bytes, ..] = totals(&rows);
        let header = Header {
            requests: requests + first_requests,
            bytes: bytes + first_requests * 999,
            duration: 600,
            inflation: 7,
            distinct_objects: first_requests,
            distinct_bytes: first_requests * 999,
            ..Header::default()
        };
        Descriptor { header, rows }
    })
}

/// Numbers at both ends of the 64-bit range, and anywhere between.
fn extreme_numbers() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), Just(u64::MAX), 0..3_u64]
}

fn joined(numbers: &[u64]) -> String {
    let words: Vec<_> = numbers.iter().map(u64::to_string).collect();
    words.join(" ")
}

/// The text as an editor on Windows might save it: with a byte order mark, tabs and CRLF.
fn as_edited(text: &str) -> String {
    let respaced = text.replace(' ', "\t").replace('\n', " \r\n");
    format!("\u{feff}{respaced}\r\n")
}

fn totals(rows: &[Row]) -> [u64; 4] {
    std::array::from_fn(|column| rows.iter().map(|row| row.traffic.numbers()[column]).sum())
}

fn sum(terms: &[(Operation, &Descriptor)], durations: Durations) -> Mix {
    let mut mix = Mix::default();
    for (operation, descriptor) in terms {
        mix.add(
            Term {
                label: "class".into(),
                operation: *operation,
                descriptor: (*descriptor).clone(),
            },
            durations,
        );
    }
    mix
}

fn mixed(terms: &[(Operation, &Descriptor)]) -> Descriptor {
    sum(terms, Durations::Check).finish().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn adding_is_commutative(a in descriptors(), b in descriptors(), c in descriptors()) {
        let all = mixed(&[(Add, &a), (Add, &b), (Add, &c)]);
        assert_eq!(all, mixed(&[(Add, &c), (Add, &a), (Add, &b)]));
    }

    #[test]
    fn adding_is_associative(a in descriptors(), b in descriptors(), c in descriptors()) {
        let all = mixed(&[(Add, &a), (Add, &b), (Add, &c)]);
        assert_eq!(all, mixed(&[(Add, &mixed(&[(Add, &a), (Add, &b)])), (Add, &c)]));
        assert_eq!(all, mixed(&[(Add, &a), (Add, &mixed(&[(Add, &b), (Add, &c)]))]));
    }

    #[test]
    fn partial_mixes_merge_to_the_whole(
        a in descriptors(),
        b in descriptors(),
        c in descriptors(),
    ) {
        let mut merged = sum(&[(Sub, &c), (Add, &b)], Durations::Check);
        merged.merge(sum(&[(Add, &c), (Add, &a)], Durations::Check));
        assert_eq!(merged.finish().unwrap(), mixed(&[(Add, &a), (Add, &b)]));
    }

    #[test]
    fn subtracting_undoes_adding(a in descriptors(), b in descriptors()) {
        assert_eq!(a, mixed(&[(Add, &mixed(&[(Add, &a), (Add, &b)])), (Sub, &b)]));
    }

    #[test]
    fn scaling_keeps_the_hit_ratio_of_an_unlimited_cache(
        a in descriptors(),
        hundredths in 5..2000_u64,
    ) {
        let scale = format!("{}.{:02}", hundredths / 100, hundredths % 100);
        let scaled = a.clone().scaled(scale.parse().unwrap()).unwrap();
        assert_eq!(totals(&scaled.rows), totals(&a.rows).map(|total| total * hundredths / 100));
        assert_eq!(scaled.header.requests, a.header.requests * hundredths / 100);
    }

    #[test]
    fn thinning_keeps_every_total(a in descriptors(), jump in 0..=100_u32) {
        for rule in [GapRule::MoreThan, GapRule::AtLeast] {
            let thin = a.clone().thinned(jump.to_string().parse().unwrap(), rule).unwrap();
            assert_eq!((thin.header, totals(&thin.rows)), (a.header, totals(&a.rows)));
        }
    }

    #[test]
    fn concat_keeps_traffic_in_any_order(a in descriptors(), b in descriptors()) {
        let both = concat(&[a.clone(), b.clone()], Machines::default()).unwrap();
        assert_eq!(totals(&both.rows), totals(&[&a.rows[..], &b.rows].concat()));
        assert_eq!(both, concat(&[b, a], Machines::default()).unwrap());
    }

    #[test]
    fn writing_then_reading_changes_nothing(a in descriptors()) {
        assert_eq!(a, a.to_string().parse().unwrap());
    }

    #[test]
    fn spacing_and_line_ends_do_not_matter(a in descriptors()) {
        let edited = as_edited(&a.to_string());
        assert_eq!(a, decode(edited.as_bytes()).parse().unwrap());
    }

    #[test]
    fn utf16_is_read_by_its_byte_order_mark(a in descriptors()) {
        let edited = as_edited(&a.to_string());
        let utf16: Vec<u8> = edited.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(a, decode(&utf16).parse().unwrap());
    }

    #[test]
    fn damaged_files_give_a_result_or_a_line_number(
        a in descriptors(),
        damage in vec((any::<usize>(), any::<u8>()), 1..6),
    ) {
        let clean_files = [
            &*a.to_string(),
            "web add 1.5 3/4 0 0\n# note\nvideo sub 10G\n",
            "web 2\nvideo 64K\n",
            "11 mm1 f mm1^f^a\n",
        ];
        for clean in clean_files {
            let mut bytes = clean.as_bytes().to_vec();
            for (at, byte) in &damage {
                bytes[at % clean.len()] = *byte;
            }
            let text = decode(&bytes);
            let errors = [
                text.parse::<Descriptor>().err(),
                parse_mix(&text).err(),
                parse_concat(&text).err(),
                parse_customers(&text).err(),
            ];
            let lines = 1 + text.matches(['\n', '\r']).count();
            assert!(errors.iter().flatten().all(|error| (1..=lines).contains(&error.line)));
        }
    }

    #[test]
    fn huge_numbers_give_a_result_or_an_error(
        header in vec(extreme_numbers(), 8),
        first_row in vec(extreme_numbers(), 7),
        second_row in vec(extreme_numbers(), 7),
    ) {
        let text =
            format!("# {}\n{}\n{}\n", joined(&header), joined(&first_row), joined(&second_row));
        let Ok(huge) = text.parse::<Descriptor>() else { return Ok(()) };
        let unlimited = Machines { largest_mib: None, ..Machines::default() };
        let results = [
            huge.clone().scaled("1e18".parse().unwrap()).ok(),
            huge.clone().scaled("9T".parse().unwrap()).ok(),
            sum(&[(Add, &huge), (Add, &huge)], Durations::Equalize).finish().ok(),
            concat(&[huge.clone(), huge], unlimited).ok(),
        ];
        for result in results.into_iter().flatten() {
            assert_eq!(result, result.to_string().parse().unwrap());
        }
    }
}

#[test]
fn factors_are_exact() {
    assert_eq!("1.1".parse::<Factor>().unwrap().inverse().of(33), Ok(30));
}

/// The requests in a mix of two classes of 10 each, which span 100 and 25 seconds.
fn requests_with_a_short_class(durations: Durations) -> Result<u64, MixError> {
    let long = "# 10 1000 100\n1 1 1 5 500 0 0".parse().unwrap();
    let short = "# 10 1000 25\n2 1 1 5 500 0 0".parse().unwrap();
    let both = sum(&[(Add, &long), (Add, &short)], durations).finish()?;
    Ok(both.header.requests)
}

#[test]
fn a_short_class_needs_a_decision() {
    let requests = requests_with_a_short_class(Durations::Check);
    assert!(matches!(requests, Err(MixError::ShortClass { duration: 25, .. })));
}

#[test]
fn a_short_class_taken_as_is_keeps_its_traffic() {
    assert_eq!(requests_with_a_short_class(Durations::AsIs), Ok(20));
}

#[test]
fn an_equalized_class_is_multiplied_up_to_the_longest_duration() {
    assert_eq!(requests_with_a_short_class(Durations::Equalize), Ok(50));
}
