//! Reads numbers by treating a `u64` as eight bytes side by side, which is known as SWAR.

use wide::u8x16;

use super::within;

/// Multiplying a byte by this repeats it eight times.
const ONES: u64 = 0x0101_0101_0101_0101;

/// The number in `text[start..end]`, if that is 1 to 16 digits and `text` has 8 bytes or more.
#[inline(always)]
pub(crate) fn digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    match end - start {
        1..=8 => few_digits(text, start, end),
        9..=16 => {
            Some(few_digits(text, start, end - 8)? * 100_000_000 + few_digits(text, end - 8, end)?)
        }
        _ => None,
    }
}

/// Reads 1 to 8 digits with one load of eight bytes, which may include their neighbours.
#[inline(always)]
fn few_digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    let from = start.min(text.len().checked_sub(8)?);
    let word = u64::from_le_bytes(*text[from..].first_chunk()?);
    digits_of_word(word >> (8 * (start - from)), end - start)
}

/// The number that the field is, if that is 4 to 8 digits, as most sizes are.
#[inline(always)]
pub(crate) fn usual_digits(field: &[u8]) -> Option<u64> {
    let (first, last) = field.first_chunk().zip(field.last_chunk()).filter(|_| field.len() <= 8)?;
    let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half)));
    digits_of_word(first | last << (8 * (field.len() - 4)), field.len())
}

/// Reads the word's lowest `count` bytes.
#[inline(always)]
fn digits_of_word(word: u64, count: usize) -> Option<u64> {
    // The digits go to the top, with zeros below, which read as leading zeros.
    let word = (word ^ (ONES * u64::from(b'0'))) << (8 * (8 - count));
    // A byte above 9 has a high bit set, or gains one when 6 is added.
    if (word | word.wrapping_add(ONES * 6)) & (ONES * 0xF0) != 0 {
        return None;
    }
    // Each multiplication joins neighbours: digits into pairs, pairs into fours, and then all eight.
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Reads the first 16 digits of a hex digest. The rest must be hex digits too.
#[inline(always)]
pub(crate) fn hex_id(digest: &[u8]) -> Option<u64> {
    let (digits, rest) = digest.split_first_chunk::<16>()?;
    let bytes = u8x16::from_array(*digits);
    let is_hex = within(bytes, b'0', 10) | within(bytes | u8x16::splat(0x20), b'a', 6);
    if is_hex.to_bitmask() != 0xFFFF || !rest.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    let pack_eight = |digits: u64| {
        // Letters have bit 6 set, and their low four bits are nine short of their value.
        let nibbles = (digits & (ONES * 0x0F)) + (digits >> 6 & ONES) * 9;
        let bytes = (nibbles >> 4 | nibbles) & 0x00FF_00FF_00FF_00FF;
        let pairs = (bytes >> 8 | bytes) & 0x0000_FFFF_0000_FFFF;
        (pairs >> 16 | pairs) & 0xFFFF_FFFF
    };
    let digits = u128::from_be_bytes(*digits);
    Some(pack_eight((digits >> 64) as u64) << 32 | pack_eight(digits as u64))
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..Default::default()
    })]

    #[test]
    fn digits_agree_with_the_standard_library(
        before in "[0-:]{0,9}",
        field in "[0-9]{0,9}[/-@é]?[0-9]{0,8}",
        after in "[0-:]{0,9}",
    ) {
        let text = [&*before, &field, &after].concat();
        let plain = field.parse().ok().filter(|_| field.len() <= 16 && text.len() >= 8);
        assert_eq!(digits(text.as_bytes(), before.len(), before.len() + field.len()), plain);
        let usual = field.parse().ok().filter(|_| (4..=8).contains(&field.len()));
        assert_eq!(usual_digits(field.as_bytes()), usual);
    }

    #[test]
    fn ids_agree_with_the_standard_library(digest in "[0-9a-fA-F]{15}[ -~]") {
        assert_eq!(hex_id(digest.as_bytes()), u64::from_str_radix(&digest, 16).ok());
    }
}
