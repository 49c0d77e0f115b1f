//! Everything that decides a run's results, however it was given.

use std::collections::BTreeMap;

use fd_core::replay::{CountingError, CountingSettings, Options};
use fd_core::traffic::Classes;
use fd_logs::{LogSettings, Route};
use fd_settings::{Arity, SettingError, Settings, Unused, settings};
use fd_store::Location;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

settings! {
    /// Where the results go, and on how many machines they are made, is no part of it.
    #[heading = "Input"]
    pub struct RunSpec {
        /// Log files, folders, globs or prefixes in s3://, gs:// or az://, or runs that kept their requests; - is standard input
        #[setting(variable = "S3_PREFIX")]
        input: Vec<Location>,
        /// Read only files named *.gz or *.gz.keyN [default: if S3_PREFIX names the input]
        only_gzip: bool,
        /// Keep only requests that meet this SQL condition on the columns of cdn_logs or the log's own fields
        #[setting(name = "where", variable = "FD_WHERE", placeholder = "SQL")]
        condition: Option<String>,
        /// Keep the requests in the run, with no URL or client address, so that it can be an --input or a --warm-from
        keep_requests: bool,
        /// Start with the caches as this run left them; it must have kept its requests
        #[setting(placeholder = "RUN")]
        warm_from: Option<Location>,
    }
    and {
        logs: LogSettings,
        counting: CountingSettings,
    }
}

/// The settings from one source, such as the variables: each one's name, and its values as text.
pub type Layer = Vec<(String, Vec<String>)>;

impl RunSpec {
    /// Each layer beats those before it.
    pub fn from_layers(layers: &[Layer]) -> Result<Self, SettingError> {
        let mut spec = Self::default();
        for layer in layers {
            let mut alone = Self::default();
            alone.apply(layer)?;
            spec.logs.yield_to(&alone.logs);
            spec.apply(layer)?;
        }
        Ok(spec)
    }

    fn apply(&mut self, layer: &Layer) -> Result<(), SettingError> {
        layer.iter().try_for_each(|(name, texts)| self.set(name, texts))
    }

    /// The rules of its replays.
    pub fn options(&self) -> Result<Options, CountingError> {
        let classes = match (self.logs.route(), self.logs.routing.reducers.get()) {
            (Route::Serial | Route::UrlBucket, 1) => Classes::One,
            (Route::Serial | Route::UrlBucket, reducers) => Classes::Numbered(reducers),
            (Route::Field(_) | Route::Sql | Route::Account | Route::Customer, _) => Classes::Named,
        };
        let counting = self.counting.options(self.logs.start_second())?;
        let is_warmed = self.warm_from.is_some();
        if is_warmed && counting.entry_percent.is_some() {
            return Err(CountingError::WarmedByChance);
        }
        Ok(Options { classes, keeps_requests: self.keep_requests, is_warmed, ..counting })
    }

    /// The settings that can have no effect, as far as that is known before the logs are read.
    pub fn unused(&self) -> Vec<Unused> {
        // A condition can test any column, and so see more than the descriptors do.
        let has_condition = self.condition.is_some();
        let mut unused =
            if has_condition { self.logs.unused_by_rows() } else { self.logs.unused() };
        unused.extend(self.counting.unused());
        let reading = &self.logs.reading;
        if let Some(format) =
            reading.known_format().filter(|_| self.counting.ttl && !reading.has_ttl())
        {
            unused.push(Unused::new("ttl", format!("on {format} logs, which have no TTLs")));
        }
        unused
    }

    /// The flags of `compute` that ask for this run, each quoted for a shell. Any that would be
    /// refused for having no effect is left out.
    pub fn flags(&self) -> Vec<String> {
        let unused = self.unused();
        let mut changed = self.changed();
        changed.retain(|(setting, _)| !unused.iter().any(|unused| unused.setting == setting.name));
        let flag = |(setting, texts): (fd_settings::Setting, Vec<String>)| {
            let values: Vec<_> = texts.iter().map(|text| shell_word(text)).collect();
            let separator = if setting.arity == Arity::Many { ' ' } else { '=' };
            format!("--{}{separator}{}", setting.name, values.join(" "))
        };
        changed.into_iter().map(flag).collect()
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-,:=+%".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A setting's value in a manifest.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    One(String),
    Many(Vec<String>),
}

/// As the settings that differ from their defaults, by flag name. That form outlives any change to
/// the structs that hold them.
impl Serialize for RunSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut written = BTreeMap::new();
        for (setting, texts) in self.changed() {
            let value = match setting.arity {
                Arity::Many => Written::Many(texts),
                Arity::One | Arity::Switch => Written::One(texts.concat()),
            };
            written.insert(setting.name, value);
        }
        written.serialize(serializer)
    }
}

/// An unknown setting is refused, since it could change what the run's numbers mean.
impl<'de> Deserialize<'de> for RunSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut spec = Self::default();
        for (name, value) in BTreeMap::<String, Written>::deserialize(deserializer)? {
            let texts = match value {
                Written::One(text) => vec![text],
                Written::Many(texts) => texts,
            };
            spec.set(&name, &texts).map_err(|error| match error {
                SettingError::Unknown { name, .. } => D::Error::custom(format!(
                    "this release does not know the setting {name}; upgrade footprint"
                )),
                SettingError::Invalid { .. } => D::Error::custom(error),
            })?;
        }
        Ok(spec)
    }
}

#[cfg(test)]
mod tests {
    use fd_logs::{Split, SplitBy};
    use serde_json::json;

    use super::*;

    fn layer(pairs: &[(&str, &str)]) -> Layer {
        pairs.iter().map(|(name, text)| (name.to_string(), vec![text.to_string()])).collect()
    }

    #[test]
    fn only_what_was_changed_is_written_and_it_reads_back() {
        let pairs = [("input", "/a b"), ("prewarm", "7200"), ("ttl", "1"), ("reducers", "1")];
        let written = serde_json::to_value(RunSpec::from_pairs(pairs).unwrap()).unwrap();
        assert_eq!(written, json!({"input": ["/a b"], "prewarm": "2h", "ttl": "true"}));
        let read: RunSpec = serde_json::from_value(written.clone()).unwrap();
        assert_eq!(serde_json::to_value(read).unwrap(), written);
    }

    #[test]
    fn an_unknown_setting_is_refused() {
        let error = serde_json::from_value::<RunSpec>(json!({"warp": "9"})).unwrap_err();
        assert!(error.to_string().contains("does not know the setting warp"), "{error}");
    }

    #[test]
    fn a_stronger_layer_that_chooses_a_route_replaces_a_weaker_ones() {
        let file = layer(&[("split-by", "site")]);
        let split = |variables: &[(&str, &str)]| {
            RunSpec::from_layers(&[file.clone(), layer(variables)]).unwrap().logs.routing.split_by
        };
        assert_eq!(split(&[("split-by-mapid", "0")]), Some(SplitBy::Field(Split::Site)));
        assert_eq!(split(&[("split-by-mapid", "1")]), None);
    }

    #[test]
    fn ttl_is_unused_on_a_format_that_has_none() {
        let unused = |format| {
            let spec = RunSpec::from_pairs([("format", format), ("ttl", "true")]).unwrap();
            spec.unused().iter().map(|unused| unused.setting).collect::<Vec<_>>()
        };
        assert_eq!(unused("combined"), ["ttl"]);
        assert_eq!(unused("datastream"), [""; 0]);
    }

    #[test]
    fn flags_are_quoted_for_a_shell() {
        let spec = RunSpec::from_pairs([("input", "/a b"), ("where", "map = 'web'")]).unwrap();
        assert_eq!(spec.flags(), ["--input '/a b'", r"--where='map = '\''web'\'''"]);
    }
}
