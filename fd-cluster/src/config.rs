//! DataFusion's options, and how a submitter's reach the scheduler and the executors.

use std::collections::{BTreeMap, HashMap};

use ballista_core::extension::SessionConfigExt;
use datafusion::error::Result;
use datafusion::prelude::SessionConfig;
use fd_udfs::{failure, session};

/// Only these options change how a finished plan runs, and none of them names a file or a host.
const OPTIONS_OF_OPERATORS: [&str; 2] = ["datafusion.execution.", "datafusion.optimizer."];

/// What every session starts from, so that a plan is the same in one process as on a cluster.
pub fn session_config() -> SessionConfig {
    session::configured(SessionConfig::new_with_ballista())
}

/// Each option that has a value, as text.
pub(crate) fn to_texts(config: &SessionConfig) -> BTreeMap<String, String> {
    let entries = config.options().entries().into_iter();
    entries.filter_map(|entry| Some((entry.key, entry.value?))).collect()
}

/// Applies another process's options. One that this process does not know is refused, since
/// ignoring it could change the result.
pub(crate) fn from_texts<'a>(
    options: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<SessionConfig> {
    let mut config = session_config();
    let entries = config.options().entries().into_iter();
    let defaults: HashMap<_, _> = entries.map(|entry| (entry.key, entry.value)).collect();
    for (key, value) in options {
        let Some(default) = defaults.get(key) else {
            return Err(failure(format!(
                "this process does not know the setting {key}; all must run the same build of footprint"
            )));
        };
        // A few defaults cannot be read back from their own text, so only changes are applied.
        let is_changed = default.as_deref() != Some(value);
        if is_changed && OPTIONS_OF_OPERATORS.iter().any(|start| key.starts_with(start)) {
            config.options_mut().set(key, value)?;
        }
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submitters_options_arrive() {
        let sent = to_texts(&session_config().with_batch_size(77));
        let pairs = sent.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        assert_eq!(to_texts(&from_texts(pairs).unwrap()), sent);
    }

    #[test]
    fn an_unknown_option_or_a_bad_value_is_refused() {
        let refusal = |key, value| from_texts([(key, value)].into_iter()).unwrap_err().to_string();
        assert!(refusal("datafusion.execution.warp", "9").contains("does not know the setting"));
        assert!(refusal("datafusion.execution.batch_size", "many").contains("many"));
    }

    #[test]
    fn an_option_that_names_a_place_is_not_taken_from_a_job() {
        let config = from_texts([("datafusion.catalog.location", "/etc")].into_iter()).unwrap();
        assert_eq!(config.options().catalog.location, None);
    }
}
