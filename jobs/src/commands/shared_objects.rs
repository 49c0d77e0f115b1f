//! A mix assumes that no object is in two of its classes. This refuses one where that is known to be false.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use fd_core::MISS_SUFFIX;
use fd_core::text::quoted;
use fd_logs::Split;
use fd_store::Descriptors;
use fd_store::manifest::Manifest;
use fd_udfs::Config;
use itertools::Itertools;

/// They cut a run into descriptors.
const ROUTING: [&str; 4] = ["split-by", "reducers", "url-bucket", "served-and-misses"];

pub fn check(config: &Config, descriptors: &Descriptors, run: Option<&Manifest>) -> Result<()> {
    let classes = config.entries.iter().map(|entry| entry.class.as_str());
    let mut classes: BTreeSet<_> =
        classes.filter(|class| descriptors.by_class.contains_key(*class)).collect();
    let mut settings = run.map(|run| run.settings.clone()).unwrap_or_default();
    if let Some(served) = classes
        .iter()
        .filter_map(|class| class.strip_suffix(MISS_SUFFIX))
        .find(|served| classes.contains(served))
    {
        bail!(
            "{}: {} and its {MISS_SUFFIX} stream share objects, so their mix would be wrong. For the cache that sees \
             the requests, or (with --misses-only) the one that sees their misses, run:\n  {}",
            config.file,
            quoted(served),
            pooled_command(settings)
        );
    }
    let (column, run) = match run.map(|run| (run.split_by, run)) {
        Some((Some(Split::Site), run)) => ("site", run),
        Some((Some(Split::Server), run)) => ("server", run),
        _ => return Ok(()),
    };
    let of_run: BTreeSet<_> =
        run.descriptors.iter().map(|descriptor| descriptor.name.as_str()).collect();
    classes.retain(|class| of_run.contains(class));
    let places = classes.iter().map(|class| class.trim_end_matches(MISS_SUFFIX)).collect_vec();
    if places.len() < 2 || are_different_buckets(&places, &settings) {
        return Ok(());
    }
    if classes.iter().all(|class| class.ends_with(MISS_SUFFIX)) {
        settings.insert("misses-only".into(), "true".into());
    }
    if settings.contains_key("split-by") {
        let places =
            places.iter().map(|place| format!("'{}'", place.replace('\'', "''"))).join(", ");
        let earlier =
            settings.get("where").map_or(String::new(), |condition| format!("({condition}) AND "));
        settings.insert("where".into(), format!("{earlier}{column} IN ({places})"));
    }
    bail!(
        "{}: the classes are {column}s, which share objects, so their mix would be wrong. For one cache that they share, run:\n  {}",
        config.file,
        pooled_command(settings)
    )
}

/// Under `--url-bucket`, a key's remainder is its bucket, whatever its server.
fn are_different_buckets(keys: &[&str], settings: &BTreeMap<String, String>) -> bool {
    let number = |flag: &str| settings.get(flag)?.parse::<u64>().ok();
    let Some((buckets, reducers)) = number("url-bucket").zip(number("reducers")) else {
        return false;
    };
    let bucket = |key: &&str| key.parse::<u64>().ok()?.checked_rem(buckets);
    !settings.contains_key("split-by")
        && reducers.is_multiple_of(buckets)
        && keys.iter().map(bucket).all_unique()
}

/// The run's own command, but for one cache.
fn pooled_command(mut settings: BTreeMap<String, String>) -> String {
    settings.retain(|flag, _| !ROUTING.contains(&&**flag) && !flag.starts_with("split-by-"));
    let input = settings.remove("input").unwrap_or_else(|| "LOGS".into());
    let flags =
        settings.iter().map(|(flag, value)| format!(" --{flag}={}", shell_word(value))).join("");
    format!(
        "footprint compute --input {} --output POOLED{flags}",
        input.split(' ').map(shell_word).join(" ")
    )
}

fn shell_word(text: &str) -> String {
    let is_plain =
        text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-,:=+%".contains(letter));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
