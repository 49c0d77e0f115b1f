//! `map:serial:time:md5:size:bytes:cpcode[:status[:arlid:network:mapname:region:(max_age|vcd:product)]]`

use wide::u8x16;

use super::{LineFormat, uncommented};
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::{bytes, number, optional_number, present, size};

const MOST_FIELDS: usize = 14;

pub(super) struct Storelog {
    pub(super) clock: Clock,
}

impl LineFormat for Storelog {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = uncommented(line)?;
        let (starts, count) = field_starts(line);
        if count < 7 {
            return Err(Reject::Malformed(format!(
                "a storelog line has at least 7 fields, not {count}"
            )));
        }
        let field = |place: usize| &line[starts[place] as usize..starts[place + 1] as usize - 1];
        record.map = field(0).trim_ascii();
        record.serial = Some(number("serial", field(1))?);
        record.time_ms = self.clock.read_seconds("time", field(2))?;
        record.id = id(field(3).trim_ascii())
            .ok_or_else(|| Reject::field("md5", field(3), "16 hex digits"))?;
        record.size = size("size", field(4))?;
        record.bytes = bytes("bytes", field(5))?;
        record.cpcode = Some(number("cpcode", field(6))?);
        if count >= 8 {
            let mut miss = false;
            for letter in field(7) {
                miss |= matches!(letter, b'o' | b'p');
                record.peer |= *letter == b'g';
                record.prefetch |= *letter == b'K';
            }
            record.hit = (!present(field(7)).is_empty()).then_some(!miss);
        }
        if count >= 13 {
            record.arlid = optional_number("arlid", field(8))?;
            record.network = field(9).trim_ascii();
            record.mapname = field(10).trim_ascii();
            record.region = optional_number("region", field(11))?;
            record.site = present(field(11));
            match count {
                13 => record.max_age = optional_number("max_age", field(12))?,
                _ => record.vcd = optional_number("vcd", field(12))?,
            }
        }
        Ok(())
    }
}

/// Where each field starts, then where one more would; and how many there are, up to 14.
#[inline]
fn field_starts(line: &[u8]) -> ([u32; 16], usize) {
    let mut starts = [0; 16];
    let mut count = 1;
    for (block, bytes) in (0..).step_by(64).zip(line.chunks(64)) {
        let mut colons = colons(line, block as usize, bytes.len());
        while colons != 0 && count < MOST_FIELDS {
            starts[count] = block + colons.trailing_zeros() + 1;
            count += 1;
            colons &= colons - 1;
        }
    }
    starts[count] = line.len() as u32 + 1;
    (starts, count)
}

/// A bit for each colon in the `length` bytes from `start`.
#[inline]
fn colons(line: &[u8], start: usize, length: usize) -> u64 {
    let sixteen = |bytes: &[u8; 16]| {
        u64::from(u8x16::from_array(*bytes).simd_eq(u8x16::splat(b':')).to_bitmask())
    };
    let (whole, rest) = line[start..start + length].as_chunks();
    let bits = whole
        .iter()
        .enumerate()
        .fold(0, |bits, (place, bytes)| bits | sixteen(bytes) << (16 * place));
    let last_bits = match line.last_chunk() {
        _ if rest.is_empty() => return bits,
        Some(last) => sixteen(last) >> (16 - rest.len()),
        None => rest.iter().rfold(0, |bits, byte| bits << 1 | u64::from(*byte == b':')),
    };
    bits | last_bits << (16 * whole.len())
}

/// The first 16 digits of a hex digest.
#[inline]
fn id(digest: &[u8]) -> Option<u64> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let (digits, rest) = digest.split_first_chunk::<16>()?;
    let is_hex =
        |byte: &u8| (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
    if !digits.iter().fold(true, |all, byte| all & is_hex(byte)) || !rest.iter().all(is_hex) {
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
        ..Default::default()
    })]

    #[test]
    fn the_vector_split_agrees_with_a_plain_one(line in "([a-z]{0,20}:){0,12}[a-z]{0,20}") {
        let (starts, count) = field_starts(line.as_bytes());
        let fields: Vec<_> = (0..count).map(|i| &line[starts[i] as usize..starts[i + 1] as usize - 1]).collect();
        assert_eq!(fields, line.split(':').collect::<Vec<_>>());
    }

    #[test]
    fn ids_agree_with_the_standard_library(digest in "[0-9a-fA-F]{15}[ -~]") {
        assert_eq!(id(digest.as_bytes()), u64::from_str_radix(&digest, 16).ok());
    }
}
