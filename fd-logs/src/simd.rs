//! Reads text many bytes at a time.
//!
//! Some of this uses the 16-byte vectors that every x86-64 and Arm processor has. The rest treats a
//! `u64` as eight bytes side by side, which is known as SWAR.

use wide::u8x16;

/// Multiplying a byte by this repeats it eight times.
const ONES: u64 = 0x0101_0101_0101_0101;

/// Sets bit `i` if `text[start + i]` is one of `wanted`, for up to 64 bytes.
#[inline(always)]
pub(crate) fn match_mask<const N: usize>(text: &[u8], start: usize, wanted: [u8; N]) -> u64 {
    let mask_16 = |bytes: &[u8; 16]| {
        let bytes = u8x16::from_array(*bytes);
        let equal = wanted.iter().map(|byte| bytes.simd_eq(u8x16::splat(*byte)));
        u64::from(equal.fold(u8x16::splat(0), |all, one| all | one).to_bitmask())
    };
    let mask_chunks = |chunks: &[[u8; 16]]| {
        let masks = chunks.iter().enumerate().map(|(place, bytes)| mask_16(bytes) << (16 * place));
        masks.fold(0, |all, one| all | one)
    };
    if let Some(block) = text[start..].first_chunk::<64>() {
        return mask_chunks(block.as_chunks().0);
    }
    // Near the end, load the last bytes of the text and shift away those that come before `start`.
    if let Some(last) = text.last_chunk::<64>() {
        return mask_chunks(last.as_chunks().0).unbounded_shr((start + 64 - text.len()) as u32);
    }
    let (chunks, rest) = text[start..].as_chunks();
    let rest_mask = match text.last_chunk() {
        Some(last) => mask_16(last) >> (16 - rest.len()),
        None => rest.iter().rfold(0, |bits, byte| bits << 1 | u64::from(wanted.contains(byte))),
    };
    mask_chunks(chunks) | rest_mask << (16 * chunks.len())
}

/// How many bytes at the start can stand in a JSON string as they are.
#[inline(always)]
pub(crate) fn plain_json_length(text: &[u8]) -> usize {
    let (chunks, rest) = text.as_chunks();
    for (index, chunk) in chunks.iter().enumerate() {
        let bytes = u8x16::from_array(*chunk);
        let is_control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
        let is_mark = bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'));
        let stops = (is_control | is_mark).to_bitmask();
        if stops != 0 {
            return 16 * index + stops.trailing_zeros() as usize;
        }
    }
    16 * chunks.len()
        + rest.iter().take_while(|byte| !matches!(byte, 0..=0x1F | b'"' | b'\\')).count()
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

/// Reads 1 to 8 digits with one load of eight bytes, which may include their neighbours.
#[inline(always)]
fn few_digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    let from = start.min(text.len().checked_sub(8)?);
    let word = u64::from_le_bytes(*text[from..].first_chunk()?) ^ (ONES * u64::from(b'0'));
    // The digits go to the top, with zeros below, which read as leading zeros.
    let word = word >> (8 * (start - from)) << (8 * (8 - (end - start)));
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
    let within = |bytes: u8x16, first: u8, count: u8| {
        let above = bytes - u8x16::splat(first);
        above.min(u8x16::splat(count - 1)).simd_eq(above)
    };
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
    fn a_mask_agrees_with_a_plain_search(text in "[a:;]{1,150}", start in 0..150_usize) {
        let start = start % text.len();
        let bytes = text[start..].bytes().take(64).enumerate();
        let plain: u64 = bytes.map(|(place, byte)| u64::from(byte != b'a') << place).sum();
        assert_eq!(match_mask(text.as_bytes(), start, [b':', b';']), plain);
    }

    #[test]
    fn digits_agree_with_the_standard_library(
        before in "[0-:]{0,9}",
        field in "[0-9]{0,9}[/-@é]?[0-9]{0,8}",
        after in "[0-:]{0,9}",
    ) {
        let text = [&*before, &field, &after].concat();
        let plain = field.parse().ok().filter(|_| field.len() <= 16 && text.len() >= 8);
        assert_eq!(digits(text.as_bytes(), before.len(), before.len() + field.len()), plain);
    }

    #[test]
    fn ids_agree_with_the_standard_library(digest in "[0-9a-fA-F]{15}[ -~]") {
        assert_eq!(hex_id(digest.as_bytes()), u64::from_str_radix(&digest, 16).ok());
    }
}
