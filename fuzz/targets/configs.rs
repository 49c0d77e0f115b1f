//! A config of `mix` or `concat`, or a side file of `compute`.
#![no_main]

use fd_core::descriptor::config::{parse_concat, parse_customers, parse_mix};
use fd_core::{Descriptor, Share};
use fd_fuzz::scan;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = fd_core::text::decode(data);
    let class: Descriptor = "# 9 9000 60\n0 1 1 2 2000 0 0\n7 3 2 3 3000 0 0\n".parse().unwrap();
    for entry in parse_mix(&text).into_iter().chain(parse_concat(&text)).flatten() {
        // A config that was accepted has nothing left to refuse but results that are too large.
        let Share(share) = entry.share.parse().unwrap();
        _ = class.clone().resized(share).map(|class| class.scaled(entry.scale.parse().unwrap()));
    }
    _ = parse_customers(&text);
    let log = b"mm1:1:1700000000:00000000000000AB:100:100:5\n";
    scan(&[("format", "storelog"), ("split-by", "map"), ("groups", "file")], data, log);
});
