//! A mix gives one result, or one refusal, for any order and any grouping of its terms.

use fd_core::descriptor::mix::{Durations, Mix, MixError, Operation, Term};
use fd_core::{Descriptor, Header, Row};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SMALL: &[u64] = &[0, 1, 20, 300];
/// Sums of these cross the limits of signed and unsigned 64-bit numbers, and come back.
const HUGE: &[u64] = &[0, 1, 1 << 62, (1 << 63) - 1, 1 << 63, u64::MAX];

/// The values that the terms of a case are drawn from.
#[derive(Clone, Copy)]
struct Palette {
    rules: &'static [Durations],
    durations: &'static [u64],
    header_numbers: &'static [u64],
    row_numbers: &'static [u64],
}

const PLAIN: Palette = Palette {
    rules: &[Durations::AsIs],
    durations: &[0, 10, 20, 100],
    header_numbers: SMALL,
    row_numbers: SMALL,
};

fn pick<T: Copy>(values: &[T], random: &mut ChaCha8Rng) -> T {
    *values.choose(random).unwrap()
}

/// There are few labels and gaps, so that terms often share them.
fn random_term(palette: Palette, random: &mut ChaCha8Rng) -> (Term, Durations) {
    let header = Header {
        requests: pick(palette.header_numbers, random),
        bytes: pick(palette.header_numbers, random),
        duration: pick(palette.durations, random),
        ..Header::default()
    };
    let mut rows = Vec::new();
    for gap in 0..2 {
        if random.random() {
            let mut numbers = [gap, 1, 1, 1, 1, 0, 0];
            numbers[pick(&[1, 4], random)] = pick(palette.row_numbers, random);
            rows.push(Row::from_numbers(numbers));
        }
    }
    let term = Term {
        label: pick(&["video", "web"], random).into(),
        operation: pick(&[Operation::Add, Operation::Add, Operation::Sub], random),
        descriptor: Descriptor { header, rows },
    };
    (term, pick(palette.rules, random))
}

/// Adds the terms in turn, or merges the mixes of two parts of them. A part may be empty.
fn grouped_at_random(terms: &[(Term, Durations)], random: &mut ChaCha8Rng) -> Mix {
    if terms.len() > 1 && random.random() {
        let (left, right) = terms.split_at(random.random_range(0..=terms.len()));
        let mut mix = grouped_at_random(left, random);
        mix.merge(grouped_at_random(right, random));
        return mix;
    }
    let mut mix = Mix::default();
    for (term, rule) in terms {
        mix.add(term.clone(), *rule);
    }
    mix
}

fn assert_one_result(palette: Palette) {
    for seed in 0..1000 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let count = random.random_range(2..7);
        let mut terms: Vec<_> = (0..count).map(|_| random_term(palette, &mut random)).collect();
        let expected = grouped_at_random(&terms, &mut random).finish();
        for _ in 0..10 {
            terms.shuffle(&mut random);
            assert_eq!(grouped_at_random(&terms, &mut random).finish(), expected, "seed {seed}");
        }
    }
}

fn mix_of(terms: &[(&str, Durations)]) -> Result<Descriptor, MixError> {
    let mut mix = Mix::default();
    for (text, rule) in terms {
        let descriptor = text.parse().unwrap();
        mix.add(Term { label: "web".into(), operation: Operation::Add, descriptor }, *rule);
    }
    mix.finish()
}

#[test]
fn order_does_not_matter_when_rules_differ() {
    let rules = &[Durations::Check, Durations::AsIs, Durations::Equalize];
    assert_one_result(Palette { rules, ..PLAIN });
}

#[test]
fn order_does_not_matter_when_partial_sums_overflow() {
    assert_one_result(Palette { row_numbers: HUGE, ..PLAIN });
}

#[test]
fn order_does_not_choose_among_short_classes_of_one_label() {
    assert_one_result(Palette { rules: &[Durations::Check], ..PLAIN });
}

#[test]
fn order_does_not_choose_among_classes_that_cannot_be_equalized() {
    assert_one_result(Palette { rules: &[Durations::Equalize], header_numbers: HUGE, ..PLAIN });
}

#[test]
fn terms_that_disagree_on_the_rule_are_refused() {
    assert_eq!(
        mix_of(&[("# 1 1 1", Durations::Equalize), ("# 1 1 1", Durations::AsIs)]),
        Err(MixError::ConflictingDurations(Durations::AsIs, Durations::Equalize))
    );
}

#[test]
fn a_sum_is_exact_up_to_the_largest_64_bit_number() {
    let half = format!("# 1 1 1\n0 0 0 1 {} 0 0", u64::MAX / 2);
    let mixed = mix_of(&[(&half, Durations::AsIs), (&half, Durations::AsIs)]).unwrap();
    assert_eq!(mixed.rows[0].traffic.bytes, u64::MAX - 1);
}

#[test]
fn a_sum_beyond_64_bits_is_refused() {
    let full = format!("# 1 1 1\n0 0 0 1 {} 0 0", u64::MAX);
    let mixed = mix_of(&[(&full, Durations::AsIs), (&full, Durations::AsIs)]);
    assert!(matches!(mixed, Err(MixError::TooLarge(_))));
}
