//! Reading text many bytes at a time. The vectors are those that every x86-64 and Arm processor has.

use wide::u8x16;

const ONES: u64 = 0x0101_0101_0101_0101;

/// A bit for each of the 64 bytes from `start`, or as many as there are, that is one of `wanted`.
#[inline(always)]
pub(crate) fn marks<const N: usize>(text: &[u8], start: usize, wanted: [u8; N]) -> u64 {
    let sixteen = |bytes: &[u8; 16]| {
        let bytes = u8x16::from_array(*bytes);
        u64::from(
            wanted
                .iter()
                .fold(u8x16::splat(0), |found, byte| found | bytes.simd_eq(u8x16::splat(*byte)))
                .to_bitmask(),
        )
    };
    let of_whole = |chunks: &[[u8; 16]]| {
        chunks
            .iter()
            .enumerate()
            .fold(0, |bits, (place, bytes)| bits | sixteen(bytes) << (16 * place))
    };
    if let Some(block) = text[start..].first_chunk::<64>() {
        return of_whole(block.as_chunks().0);
    } else if let Some(last) = text.last_chunk::<64>() {
        return of_whole(last.as_chunks().0).unbounded_shr((start + 64 - text.len()) as u32);
    }
    let (whole, rest) = text[start..].as_chunks();
    let last_bits = match text.last_chunk() {
        Some(last) => sixteen(last) >> (16 - rest.len()),
        None => rest.iter().rfold(0, |bits, byte| bits << 1 | u64::from(wanted.contains(byte))),
    };
    of_whole(whole) | last_bits << (16 * whole.len())
}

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

#[inline(always)]
fn few_digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    let from = start.min(text.len().checked_sub(8)?);
    let word = u64::from_le_bytes(*text[from..].first_chunk()?) ^ (ONES * u64::from(b'0'));
    // The digits go to the top, with zeros below, which read as leading zeros.
    let word = word >> (8 * (start - from)) << (8 * (8 - (end - start)));
    if (word | word.wrapping_add(ONES * 6)) & (ONES * 0xF0) != 0 {
        return None;
    }
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// The first 16 digits of a hex digest.
#[inline(always)]
pub(crate) fn hex_id(digest: &[u8]) -> Option<u64> {
    let (digits, rest) = digest.split_first_chunk::<16>()?;
    let within = |bytes: u8x16, first: u8, count: u8| {
        let above = bytes - u8x16::splat(first);
        above.min(u8x16::splat(count - 1)).simd_eq(above)
    };
    let bytes = u8x16::from_array(*digits);
    let is_hex = within(bytes, b'0', 10) | within(bytes | u8x16::splat(0x20), b'a', 6);
    if is_hex.to_bitmask() != 0xFFFF || !rest.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    let eight = |digits: u64| {
        // Letters have bit 6 set, and their low four bits are nine short of their value.
        let nibbles = (digits & (ONES * 0x0F)) + (digits >> 6 & ONES) * 9;
        let bytes = (nibbles >> 4 | nibbles) & 0x00FF_00FF_00FF_00FF;
        let pairs = (bytes >> 8 | bytes) & 0x0000_FFFF_0000_FFFF;
        (pairs >> 16 | pairs) & 0xFFFF_FFFF
    };
    let digits = u128::from_be_bytes(*digits);
    Some(eight((digits >> 64) as u64) << 32 | eight(digits as u64))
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
    fn marks_agree_with_a_plain_search(text in "[a:;]{1,150}", start in 0..150_usize) {
        let start = start % text.len();
        let plain = text[start..].bytes().take(64).enumerate().filter(|(_, byte)| *byte != b'a').map(|(place, _)| 1 << place).sum::<u64>();
        assert_eq!(marks(text.as_bytes(), start, [b':', b';']), plain);
    }

    #[test]
    fn digits_agree_with_the_standard_library(before in "[0-:]{0,9}", field in "[0-9]{0,9}[/-@é]?[0-9]{0,8}", after in "[0-:]{0,9}") {
        let text = [&*before, &field, &after].concat();
        let plain = field.parse().ok().filter(|_| field.len() <= 16 && text.len() >= 8);
        assert_eq!(digits(text.as_bytes(), before.len(), before.len() + field.len()), plain);
    }

    #[test]
    fn ids_agree_with_the_standard_library(digest in "[0-9a-fA-F]{15}[ -~]") {
        assert_eq!(hex_id(digest.as_bytes()), u64::from_str_radix(&digest, 16).ok());
    }
}
