//! Numbers as people read them.

/// Rounded up, so that a size that is read off is enough.
pub fn size(bytes: u64) -> String {
    let (value, unit) =
        scaled(bytes as f64, 1024.0, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
    let places = if value >= 100.0 {
        1.0
    } else if value >= 10.0 {
        10.0
    } else {
        100.0
    };
    format!("{} {unit}", (value * places).ceil() / places)
}

pub fn bit_rate(bits_per_second: f64) -> String {
    let (value, unit) =
        scaled(bits_per_second, 1000.0, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]);
    format!("{value:.*} {unit}", usize::from(value < 100.0))
}

pub fn percent(ratio: f64) -> String {
    format!("{:.1}%", ratio * 100.0)
}

pub fn period(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 site`, `2 sites`.
pub fn counted(number: usize, thing: &str) -> String {
    format!("{} {thing}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

fn scaled<const N: usize>(
    mut value: f64,
    step: f64,
    units: [&'static str; N],
) -> (f64, &'static str) {
    let mut unit = 0;
    while value >= step && unit + 1 < N {
        (value, unit) = (value / step, unit + 1);
    }
    (value, units[unit])
}

#[test]
fn sizes_round_up() {
    assert_eq!(
        [16 << 20, 1040 << 30, (100 << 30) + 1].map(size),
        ["16 MiB", "1.02 TiB", "101 GiB"]
    );
}
