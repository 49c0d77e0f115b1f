//! A column of ids, whose names are hashed sixteen at a time.
//!
//! Each step of MD5 (RFC 1321) waits for the one before, so one name leaves most of a processor idle.
//! Here each lane of a vector has a name of its own. Names of as many blocks wait for each other.

use std::array::from_fn;

use wide::u32x16;

use super::Id;

const LANES: usize = 16;
const BLOCK_BYTES: usize = 64;
/// A longer name is hashed by itself.
const MAX_BLOCKS: usize = 8;
/// A message ends with at least this mark, and its length in eight bytes.
const END_MARK: u8 = 0x80;
const MIN_PADDING: usize = 9;

const INITIAL_STATE: [u32; 4] = [0x6745_2301, 0xEFCD_AB89, 0x98BA_DCFE, 0x1032_5476];
/// The whole part of 2^32 × |sin(step + 1)|.
#[rustfmt::skip]
const SINES: [u32; 64] = [
    0xD76A_A478, 0xE8C7_B756, 0x2420_70DB, 0xC1BD_CEEE,
    0xF57C_0FAF, 0x4787_C62A, 0xA830_4613, 0xFD46_9501,
    0x6980_98D8, 0x8B44_F7AF, 0xFFFF_5BB1, 0x895C_D7BE,
    0x6B90_1122, 0xFD98_7193, 0xA679_438E, 0x49B4_0821,
    0xF61E_2562, 0xC040_B340, 0x265E_5A51, 0xE9B6_C7AA,
    0xD62F_105D, 0x0244_1453, 0xD8A1_E681, 0xE7D3_FBC8,
    0x21E1_CDE6, 0xC337_07D6, 0xF4D5_0D87, 0x455A_14ED,
    0xA9E3_E905, 0xFCEF_A3F8, 0x676F_02D9, 0x8D2A_4C8A,
    0xFFFA_3942, 0x8771_F681, 0x6D9D_6122, 0xFDE5_380C,
    0xA4BE_EA44, 0x4BDE_CFA9, 0xF6BB_4B60, 0xBEBF_BC70,
    0x289B_7EC6, 0xEAA1_27FA, 0xD4EF_3085, 0x0488_1D05,
    0xD9D4_D039, 0xE6DB_99E5, 0x1FA2_7CF8, 0xC4AC_5665,
    0xF429_2244, 0x432A_FF97, 0xAB94_23A7, 0xFC93_A039,
    0x655B_59C3, 0x8F0C_CC92, 0xFFEF_F47D, 0x8584_5DD1,
    0x6FA8_7E4F, 0xFE2C_E6E0, 0xA301_4314, 0x4E08_11A1,
    0xF753_7E82, 0xBD3A_F235, 0x2AD7_D2BB, 0xEB86_D391,
];

#[derive(Debug)]
pub(crate) struct Digests {
    ids: Vec<u64>,
    /// By their number of blocks, from 1.
    waiting: [Waiting; MAX_BLOCKS],
}

#[derive(Debug, Default)]
struct Waiting {
    /// Padded, and end to end.
    messages: Vec<u8>,
    rows: Vec<usize>,
}

impl Digests {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self { ids: Vec::with_capacity(rows), waiting: Default::default() }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, id: &Id<'_>) {
        match id.unhashed_name().filter(|name| blocks_of(name) <= MAX_BLOCKS) {
            Some(name) => self.push_name(name),
            None => self.ids.push(id.get()),
        }
    }

    fn push_name(&mut self, name: &[u8]) {
        let blocks = blocks_of(name);
        let length = blocks * BLOCK_BYTES;
        let waiting = &mut self.waiting[blocks - 1];
        waiting.messages.resize(LANES * length, 0);
        let message = &mut waiting.messages[waiting.rows.len() * length..][..length];
        message[..name.len()].copy_from_slice(name);
        message[name.len()] = END_MARK;
        message[length - 8..].copy_from_slice(&(8 * name.len() as u64).to_le_bytes());
        waiting.rows.push(self.ids.len());
        self.ids.push(0);
        if waiting.rows.len() == LANES {
            waiting.hash_into(&mut self.ids);
        }
    }

    /// Gives the ids, and leaves none.
    pub(crate) fn take(&mut self) -> Vec<u64> {
        for waiting in self.waiting.iter_mut().filter(|waiting| !waiting.rows.is_empty()) {
            waiting.hash_into(&mut self.ids);
        }
        std::mem::take(&mut self.ids)
    }
}

#[inline(always)]
fn blocks_of(name: &[u8]) -> usize {
    (name.len() + MIN_PADDING).div_ceil(BLOCK_BYTES)
}

impl Waiting {
    fn hash_into(&mut self, ids: &mut [u64]) {
        let (blocks, _) = self.messages.as_chunks::<BLOCK_BYTES>();
        let blocks_each = blocks.len() / LANES;
        let mut state = INITIAL_STATE.map(u32x16::splat);
        for block in 0..blocks_each {
            let mut words = [[0; LANES]; 16];
            for lane in 0..LANES {
                let (of_lane, _) = blocks[lane * blocks_each + block].as_chunks();
                for (vector, bytes) in words.iter_mut().zip(of_lane) {
                    vector[lane] = u32::from_le_bytes(*bytes);
                }
            }
            compress(&mut state, &words);
        }
        let [a, b, ..] = state.map(u32x16::to_array);
        for (lane, row) in self.rows.drain(..).enumerate() {
            ids[row] = (u64::from(b[lane]) << 32 | u64::from(a[lane])).swap_bytes();
        }
        self.messages.clear();
    }
}

fn compress(state: &mut [u32x16; 4], words: &[[u32; LANES]; 16]) {
    let mut new = *state;
    let word = |index: usize| u32x16::from(words[index % 16]);
    round(&mut new, 0, [7, 12, 17, 22], word, |b, c, d| d ^ (b & (c ^ d)));
    round(&mut new, 16, [5, 9, 14, 20], |step| word(5 * step + 1), |b, c, d| c ^ (d & (b ^ c)));
    round(&mut new, 32, [4, 11, 16, 23], |step| word(3 * step + 5), |b, c, d| b ^ c ^ d);
    round(&mut new, 48, [6, 10, 15, 21], |step| word(7 * step), |b, c, d| c ^ (b | !d));
    *state = from_fn(|place| state[place] + new[place]);
}

#[inline(always)]
fn round(
    state: &mut [u32x16; 4],
    first_step: usize,
    rotations: [u32; 4],
    word: impl Fn(usize) -> u32x16,
    mix: impl Fn(u32x16, u32x16, u32x16) -> u32x16,
) {
    for first in (first_step..first_step + 16).step_by(4) {
        for (step, rotation) in (first..).zip(rotations) {
            let [a, b, c, d] = *state;
            let sum = a + u32x16::splat(SINES[step]) + word(step) + mix(b, c, d);
            let rotated = (sum << rotation) | (sum >> (u32::BITS - rotation));
            *state = [d, b + rotated, b, c];
        }
    }
}

#[test]
fn names_of_every_length_in_any_order_get_the_librarys_digests() {
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut lengths = Vec::from_iter(0..(MAX_BLOCKS + 1) * BLOCK_BYTES).repeat(3);
    lengths.shuffle(&mut random);
    let mut digests = Digests::with_capacity(0);
    let mut expected = Vec::new();
    for length in lengths {
        let name: Vec<u8> = (0..length).map(|_| random.random()).collect();
        let is_known = random.random_ratio(1, 10);
        digests.push(&if is_known { Id::known(7) } else { Id::of_name(&name) });
        expected.push(if is_known { 7 } else { super::digest(&name) });
    }
    assert_eq!(digests.take(), expected);
}
