//! The laws of the descriptor calculus, and the text formats under damage.

use fd_core::concat::{Machines, concat};
use fd_core::config::{parse_concat, parse_customers, parse_mix};
use fd_core::mix::Operation::{self, Add, Sub};
use fd_core::mix::{Durations, Mix, MixError, Term};
use fd_core::text::decode;
use fd_core::{Descriptor, Factor, GapRule, Header, Row};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn descriptors() -> impl Strategy<Value = Descriptor> {
    let row = [0..5000_u64, 0..900, 1..1000, 1..1 << 40, 0..1 << 30, 0..50];
    (btree_map(0..300_u64, row, 0..40), 1..5000_u64).prop_map(|(rows, firsts)| {
        let rows: Vec<_> = rows
            .into_iter()
            .map(|(gap, [a, b, c, d, e, f])| Row::from_numbers([gap, a, b, c, d, e, f]))
            .collect();
        let [requests, bytes, ..] = totals(&rows);
        Descriptor {
            header: Header::from_numbers([
                requests + firsts,
                bytes + firsts * 999,
                600,
                7,
                firsts,
                firsts * 999,
                0,
                0,
            ]),
            rows,
        }
    })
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
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn adding_is_commutative_and_associative(a in descriptors(), b in descriptors(), c in descriptors()) {
        let all = mixed(&[(Add, &a), (Add, &b), (Add, &c)]);
        assert_eq!(all, mixed(&[(Add, &c), (Add, &a), (Add, &b)]));
        assert_eq!(all, mixed(&[(Add, &mixed(&[(Add, &a), (Add, &b)])), (Add, &c)]));
        assert_eq!(all, mixed(&[(Add, &a), (Add, &mixed(&[(Add, &b), (Add, &c)]))]));
    }

    #[test]
    fn partial_mixes_merge_to_the_whole(a in descriptors(), b in descriptors(), c in descriptors()) {
        let mut merged = sum(&[(Sub, &c), (Add, &b)], Durations::Check);
        merged.merge(sum(&[(Add, &c), (Add, &a)], Durations::Check));
        assert_eq!(merged.finish().unwrap(), mixed(&[(Add, &a), (Add, &b)]));
    }

    #[test]
    fn subtracting_undoes_adding(a in descriptors(), b in descriptors()) {
        assert_eq!(a, mixed(&[(Add, &mixed(&[(Add, &a), (Add, &b)])), (Sub, &b)]));
    }

    #[test]
    fn scaling_keeps_the_hit_ratio_of_an_unlimited_cache(a in descriptors(), hundredths in 5..2000_u64) {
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
        let text = a.to_string();
        assert_eq!(a, text.parse().unwrap());
        let saved = format!("\u{feff}{}\r\n", text.replace(' ', "\t").replace('\n', " \r\n"));
        assert_eq!(a, decode(saved.as_bytes()).parse().unwrap());
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(a, decode(&wide).parse().unwrap());
    }

    #[test]
    fn damaged_files_give_a_result_or_a_line_number(a in descriptors(), damage in vec((any::<usize>(), any::<u8>()), 1..6)) {
        for clean in [&*a.to_string(), "web add 1.5 3/4 0 0\n# note\nvideo sub 10G\n", "web 2\nvideo 64K\n", "11 mm1 f mm1^f^a\n"] {
            let mut bytes = clean.as_bytes().to_vec();
            damage.iter().for_each(|(at, byte)| bytes[at % clean.len()] = *byte);
            let text = decode(&bytes);
            let errors = [text.parse::<Descriptor>().err(), parse_mix(&text).err(), parse_concat(&text).err(), parse_customers(&text).err()];
            let lines = 1 + text.matches(['\n', '\r']).count();
            assert!(errors.iter().flatten().all(|error| (1..=lines).contains(&error.line)));
        }
    }

    #[test]
    fn huge_numbers_give_a_result_or_an_error(numbers in vec(prop_oneof![any::<u64>(), Just(u64::MAX), 0..3_u64], 22)) {
        let line = |range: std::ops::Range<usize>| numbers[range].iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        let Ok(huge) = format!("# {}\n{}\n{}\n", line(0..8), line(8..15), line(15..22)).parse::<Descriptor>() else { return Ok(()) };
        let results = [
            huge.clone().scaled("1e18".parse().unwrap()).ok(),
            huge.clone().scaled("9T".parse().unwrap()).ok(),
            sum(&[(Add, &huge), (Add, &huge)], Durations::Equalize).finish().ok(),
            concat(&[huge.clone(), huge], Machines { largest_mib: None, ..Machines::default() }).ok(),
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

#[test]
fn a_short_class_needs_a_decision() {
    let [long, short]: [Descriptor; 2] =
        ["# 10 1000 100\n1 1 1 5 500 0 0", "# 10 1000 25\n2 1 1 5 500 0 0"]
            .map(|text| text.parse().unwrap());
    let requests = |durations| {
        sum(&[(Add, &long), (Add, &short)], durations).finish().map(|all| all.header.requests)
    };
    assert!(matches!(requests(Durations::Check), Err(MixError::ShortClass { duration: 25, .. })));
    assert_eq!([Durations::AsIs, Durations::Equalize].map(requests), [Ok(20), Ok(50)]);
}
