//! A cache's spec, and on the next line its sizes. What is accepted is also simulated.
#![no_main]

use std::num::NonZeroU64;

use fd_core::cache::{Ladder, Model};
use fd_core::replay::{Options, Replay, Request};
use fd_settings::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (spec, sizes) = text.split_once('\n').unwrap_or((text, "1,3KiB,1GiB"));
    let (Ok(model), Ok(ladder)) = (spec.parse::<Model>(), Ladder::parse(sizes)) else { return };
    let request = |place: u64| Request {
        time_ms: 1_700_000_000_000 + place * 7000,
        id: place * place % 11,
        size: 1 << (place * place % 11 * 4),
        bytes: 100,
        max_age: 30,
        ..Request::default()
    };
    let options = Options { models: vec![model], ladder: Some(ladder), ..Options::default() };
    let mut replay = Replay::new(&options, NonZeroU64::MIN);
    if replay.push(&mut (0..40).map(request).collect::<Vec<_>>()).is_ok() {
        _ = replay.finish();
    }
});
