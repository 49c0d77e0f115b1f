//! Numbers as people read them.

use chrono::DateTime;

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

/// Nearly all is not rounded up to all, since the rest is the whole of the origin's load.
pub fn percent(ratio: f64) -> String {
    let places = match ratio {
        // The rest keeps one digit. It is read as an `f32`, so that 99.99% has a rest of just 0.01.
        0.9995..0.999_999_99 => -((100.0 * (1.0 - ratio)) as f32).log10().floor() as usize,
        _ => 1,
    };
    format!("{:.places$}%", ratio * 100.0)
}

/// In no currency. A small amount keeps three digits.
pub fn money(amount: f64) -> String {
    match amount {
        1000.0.. => count(amount.round() as u64),
        0.000_001..1.0 => format!("{amount:.*}", (2.0 - amount.log10().floor()) as usize),
        _ => format!("{amount:.2}"),
    }
}

pub fn period(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

/// Unix seconds, as a time of UTC. The seconds are left out if they are 0.
pub fn clock(seconds: u64) -> String {
    let time = DateTime::from_timestamp(seconds.cast_signed(), 0).unwrap_or_default();
    time.format(if seconds.is_multiple_of(60) { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" })
        .to_string()
}

/// With a capital and a full stop.
pub fn sentence(note: &str) -> String {
    let mut letters = note.chars();
    format!("{}{}.", letters.next().unwrap_or(' ').to_uppercase(), letters.as_str())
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

/// The value in the largest unit that keeps it at 1 or more. Each unit is `step` times the last.
fn scaled<const N: usize>(
    mut value: f64,
    step: f64,
    units: [&'static str; N],
) -> (f64, &'static str) {
    let mut unit = 0;
    while value >= step && unit + 1 < N {
        value /= step;
        unit += 1;
    }
    (value, units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_up() {
        let sizes = [16 << 20, 1040 << 30, (100 << 30) + 1].map(size);
        assert_eq!(sizes, ["16 MiB", "1.02 TiB", "101 GiB"]);
    }

    #[test]
    fn only_all_is_a_hundred_percent() {
        let ratios = [0.9994, 0.9995, 0.9999, 0.99999, 0.999_996, 1.0].map(percent);
        assert_eq!(ratios, ["99.9%", "99.95%", "99.99%", "99.999%", "99.9996%", "100.0%"]);
    }

    #[test]
    fn bit_rates_are_in_powers_of_ten() {
        assert_eq!(
            [999.0, 1500.0, 2.5e11].map(bit_rate),
            ["999 bit/s", "1.5 kbit/s", "250 Gbit/s"]
        );
    }

    #[test]
    fn a_period_has_at_least_two_of_its_unit() {
        assert_eq!(
            [119.0, 120.0, 7200.0, 172_800.0].map(period),
            ["119 s", "2 min", "2.0 h", "2.0 days"]
        );
    }

    #[test]
    fn counts_have_separators() {
        assert_eq!([0, 999, 1_234_567].map(count), ["0", "999", "1,234,567"]);
    }
}
