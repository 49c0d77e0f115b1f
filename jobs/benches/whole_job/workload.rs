//! A day of requests from 16 servers. The recipe is fixed, since the C++ tools' result for it is known.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;

use crate::measure::{keep, run};

/// Of the `stdtime` file that the C++ tools write for ten million lines in one cache.
pub const SHA256: &str = "81d1547d09606e30802e15abcf6e02be44c160c768d1ffaca74cf4b4651bca39";

const SERVERS: u64 = 16;
const FIRST_MS: u64 = 1_772_928_000_000;
const ZIPF_EXPONENT: f64 = 0.8;
const CHUNKS_PER_VIDEO: u64 = 8;
const CHUNK_BYTES: u64 = 2_110_676;

/// Steele, Lea and Flood's SplitMix64, as a function of its state.
fn split_mix(state: u64) -> u64 {
    let rounds = [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB), (31, 1)];
    rounds.iter().fold(state.wrapping_add(0x9E37_79B9_7F4A_7C15), |bits, (shift, factor)| {
        (bits ^ bits >> shift).wrapping_mul(*factor)
    })
}

fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 * (f64::EPSILON / 2.0)
}

struct Request {
    time_ms: u64,
    id: u64,
    size: u64,
    /// Random bits that are the same for every request of the object, and bits that are not.
    traits: u64,
    luck: u64,
}

impl Request {
    fn nth(place: u64, of: u64) -> Self {
        let seed = split_mix(1);
        let bits = split_mix(place ^ seed);
        let rank = (fraction(bits).powf((1.0 - ZIPF_EXPONENT).recip()) * (of as f64 / 2.0)) as u64;
        let (traits, video) = (split_mix(seed.rotate_left(17) ^ rank), rank / CHUNKS_PER_VIDEO);
        let (id, size) = match video % 2 {
            0 => (traits << 48 | split_mix(video) >> 16, CHUNK_BYTES),
            _ => (traits, 2_f64.powf(fraction(split_mix(traits)) * 14.0 + 8.0) as u64),
        };
        Self {
            time_ms: FIRST_MS + place * 86_400_000 / of,
            id,
            size,
            traits,
            luck: split_mix(bits),
        }
    }

    fn storelog_line(&self) -> String {
        let Self { time_ms, id, size, traits, luck } = *self;
        let map = ["mm1", "w143", "h"][((traits >> 20) % 3) as usize];
        let (serial, customer) = ((traits >> 24) % 8000 + 1, (traits >> 40) % 200);
        let (cpcode, arlid, vcd) = (476_000 + customer, 1_176_000 + customer, customer % 50 + 1);
        let (is_range, is_miss) = (luck % 8 == 0, luck & 0x300 == 0);
        let (bytes, status) =
            (if is_range { luck % size } else { size }, if is_miss { 'o' } else { 't' });
        let time = format_args!("{}.{:03}", time_ms / 1000, time_ms % 1000);
        format!(
            "{map}:{serial}:{time}:{id:016X}:{size}:{bytes}:{cpcode}:{status}:{arlid}:f:{map}:31:{vcd}:AMD\n"
        )
    }
}

pub fn storelog(folder: &str, lines: u64) -> Result<()> {
    keep(folder, || {
        let create = |server| {
            File::create(format!("{folder}/fd_storelog_192.0.2.{server}_day.log"))
                .map(BufWriter::new)
        };
        let mut logs: Vec<_> = (0..SERVERS).map(create).collect::<Result<_, _>>()?;
        for request in (0..lines).map(|place| Request::nth(place, lines)) {
            logs[((request.luck >> 32) % SERVERS) as usize]
                .write_all(request.storelog_line().as_bytes())?;
        }
        logs.into_iter().try_for_each(|mut log| log.flush())?;
        run(&format!("ls {folder}/* | xargs -n 1 -P $(nproc) gzip -n")).map(drop)
    })
}

/// The same requests as `folder/trace`. LRU does not use a record's last field.
pub fn oracle_general(folder: &str, records: u64) -> Result<()> {
    keep(folder, || {
        let mut trace = BufWriter::new(File::create(format!("{folder}/trace"))?);
        for Request { time_ms, id, size, .. } in
            (0..records).map(|place| Request::nth(place, records))
        {
            let [seconds, size] =
                [time_ms / 1000, size].map(|number| (number as u32).to_le_bytes());
            trace.write_all(&[&seconds[..], &id.to_le_bytes(), &size, &[0xFF; 8]].concat())?;
        }
        Ok(trace.flush()?)
    })
}

/// Installs it for `python/bin/python`. It is under the GPL, so it is run and never linked.
pub fn libcachesim() -> Result<()> {
    keep("python", || {
        run("python3 -m venv python; python/bin/pip install libcachesim==0.3.5").map(drop)
    })
}
