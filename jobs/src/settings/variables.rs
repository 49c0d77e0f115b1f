//! Settings from the environment.

use std::path::Path;

use anyhow::Result;
use clap::{Arg, Command};

use crate::wrong_call;

const PREFIX: &str = "FD_MAPREDUCE_";
/// They sized the old reducer's tables, or told it what a file's name already says.
const WITHOUT_EFFECT: [&str; 3] =
    ["FD_MAPREDUCE_NODELEN", "FD_MAPREDUCE_RAM_SIZE", "FD_MAPREDUCE_REGION_IP_IN_LOG"];

fn value(argument: &Arg) -> Option<String> {
    std::env::var(argument.get_env()?).ok()
}

pub(super) fn unless_empty(argument: Arg) -> Arg {
    if value(&argument).is_some_and(|value| value.trim().is_empty()) {
        argument.env(None)
    } else {
        argument
    }
}

/// With a bucket, a bare key in a location variable is a key in that bucket. A side file may be
/// meant either way, so one that is on disk stays there.
pub(super) fn in_bucket(argument: Arg, bucket: Option<&String>) -> Arg {
    let is_location = argument.get_value_names().is_some_and(|names| names == ["LOC"]);
    let is_side_file =
        argument.get_env().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    let is_bare = |key: &String| {
        let is_path = key == "-"
            || key.contains("://")
            || ["/", "./", "../"].iter().any(|start| key.starts_with(start));
        is_location && !is_path && !(is_side_file && Path::new(key).is_file())
    };
    match (bucket, value(&argument).filter(is_bare)) {
        (Some(bucket), Some(key)) => {
            argument.env(None).required(false).default_value(format!("s3://{bucket}/{key}"))
        }
        _ => argument,
    }
}

/// A mistyped filter must not pass for no filter.
pub fn check_for_typos(compute: &Command) -> Result<()> {
    let declared = compute.get_arguments().filter_map(|argument| argument.get_env()?.to_str());
    let known: Vec<_> =
        declared.chain(WITHOUT_EFFECT).filter(|name| name.starts_with(PREFIX)).collect();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with(PREFIX) && !value.is_empty() && !known.contains(&&*name) {
            let nearest = known
                .iter()
                .min_by_key(|known| strsim::damerau_levenshtein(known, &name))
                .unwrap_or(&"");
            return wrong_call(format!("{name} is not a setting; did you mean {nearest}?"));
        }
    }
    Ok(())
}
