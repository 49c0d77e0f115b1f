//! `_manifest.json`: what a run read, did and wrote.
//!
//! It has a checksum of each file of the run, and one of itself, so no number can change unnoticed.
//! Its own checksum leaves out the names of the inputs, which people remove before sharing a run.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use fd_logs::{Lines, Split};
use fd_store::{StoredFile, checksum};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::class::Class;
use crate::fault::RunFault;
use crate::kept::Warming;
use crate::spec::RunSpec;

/// The version of the manifest, the Parquet files, the plan and the records of mixes.
/// `docs/formats.md` says which changes raise it.
pub const FORMAT_VERSION: u32 = 3;

/// A few objects can be in two classes by accident, as where their sizes vary.
const MAX_SHARED_PERCENT: u8 = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The version that it was written in.
    pub format_version: u32,
    pub footprint_version: String,
    pub created: DateTime<Utc>,
    #[serde(rename = "settings")]
    pub spec: RunSpec,
    pub lines: Lines,
    /// The files that `--skip-unreadable` left out, and why.
    pub unreadable: BTreeMap<String, String>,
    /// How many of the kept lines are for ranges of objects whose size the logs do not give.
    #[serde(default)]
    pub hidden_sizes: u64,
    /// What the scan found against the ids, in sentences.
    #[serde(default)]
    pub doubts: Vec<String>,
    /// Present only for a run made with `--warm-from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warming: Option<Warming>,
    /// How many sites the kept lines name; 0 if the logs do not say.
    pub sites: usize,
    pub servers: usize,
    /// The field of the logs that tells the classes apart, if one does.
    pub split_by: Option<Split>,
    /// The values that `--groups` lacks, in a sentence.
    #[serde(default)]
    pub ungrouped: Option<String>,
    /// The percentage of the objects that are in several classes, unless those are sites, servers or numbers.
    #[serde(default)]
    pub shared_percent: u8,
    #[serde(rename = "descriptors")]
    pub classes: Vec<Class>,
    /// The classes that had traffic, but only during their pre-warming or outside the sample.
    #[serde(default)]
    pub classes_without_descriptor: Vec<Class>,
    /// Every other file of the run, by name.
    pub outputs: Vec<Output>,
    pub inputs: Vec<StoredFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The name without any `.keyN`.
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Serialize)]
struct Sealed<'a> {
    checksum: String,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

impl Manifest {
    /// Gives those with a descriptor first.
    pub fn all_classes(&self) -> impl Iterator<Item = &Class> {
        self.classes.iter().chain(&self.classes_without_descriptor)
    }

    pub(crate) fn is_warmed_inexactly(&self) -> bool {
        self.warming.as_ref().is_some_and(|warming| warming.is_inexact)
    }

    /// Whether its classes are sites or servers.
    pub fn is_split_by_place(&self) -> bool {
        matches!(self.split_by, Some(Split::Site | Split::Server))
    }

    /// Whether its classes are like sites, which hold copies of the same objects.
    pub fn shares_objects(&self) -> bool {
        self.is_split_by_place() || self.shared_percent > MAX_SHARED_PERCENT
    }

    /// An id that two runs share if they counted the same requests, however they divided them into
    /// classes.
    pub fn requests_id(&self) -> String {
        let mut sizes: Vec<_> = self.inputs.iter().map(|input| input.size).collect();
        sizes.sort_unstable();
        let mut selection = RunSpec {
            condition: self.spec.condition.clone(),
            logs: self.spec.logs.pooled(),
            ..RunSpec::default()
        };
        selection.counting.prewarm = self.spec.counting.prewarm;
        selection.warm_from = self.spec.warm_from.clone();
        selection.counting.ttl = self.spec.counting.ttl;
        selection.counting.entry_probability = self.spec.counting.entry_probability;
        checksum(format!("{sizes:?} {} {:?}", self.lines.kept, selection.flags()).as_bytes())
    }

    pub(crate) fn to_json(&self) -> Result<String, RunFault> {
        let checksum = checksum_of(&serde_json::to_string(self)?)?;
        Ok(serde_json::to_string_pretty(&Sealed { checksum, manifest: self })? + "\n")
    }

    /// Reads version 2 or later.
    pub(crate) fn from_json(json: &str) -> Result<Self, RunFault> {
        #[derive(Deserialize)]
        struct Seal {
            checksum: String,
        }
        let read = || (serde_json::from_str::<Seal>(json), serde_json::from_str(json));
        let (checksum, (seal, manifest)) = rayon::join(|| checksum_of(json), read);
        if seal?.checksum != checksum? {
            return Err(RunFault::EditedManifest);
        }
        Ok(manifest?)
    }
}

/// The checksum is of the JSON itself and not of our structs, so that it holds whatever a later release adds. Layout
/// and the order of keys do not matter.
fn checksum_of(json: &str) -> Result<String, RunFault> {
    // A million inputs are skipped as text, without being parsed into values.
    let mut parts: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    parts.remove("checksum");
    parts.remove("inputs");
    let mut covered = BTreeMap::new();
    for (key, part) in parts {
        let part = match key.as_str() {
            // As one tree, the entries of many classes would take ten times the room of their text.
            "descriptors" | "outputs" => {
                let entries: Vec<&RawValue> = serde_json::from_str(part.get())?;
                let entries =
                    entries.par_iter().map(|entry| sorted(serde_json::from_str(entry.get())?));
                to_raw_value(&entries.collect::<Result<Vec<_>, _>>()?)?
            }
            _ => sorted(without_paths(&key, serde_json::from_str(part.get())?))?,
        };
        covered.insert(key, part);
    }
    Ok(checksum(&serde_json::to_vec(&covered)?))
}

fn without_paths(key: &str, mut part: Value) -> Value {
    match (key, part.as_object_mut()) {
        ("settings", Some(settings)) => _ = settings.remove("input"),
        ("unreadable", files) => return files.map_or(0, |files| files.len()).into(),
        _ => {}
    }
    part
}

/// Writes it with no spaces, and with its keys in order.
fn sorted(mut value: Value) -> serde_json::Result<Box<RawValue>> {
    value.sort_all_objects();
    to_raw_value(&value)
}

#[cfg(test)]
mod tests {
    use fd_settings::Settings;
    use serde_json::json;

    use super::*;

    fn reread(edit: impl FnOnce(&mut Value)) -> Result<Manifest, RunFault> {
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            footprint_version: "1.2.3".into(),
            created: DateTime::UNIX_EPOCH,
            spec: RunSpec::from_pairs([("input", "/private/logs"), ("sample", "4")]).unwrap(),
            lines: Lines::default(),
            unreadable: [("/private/logs/a.gz".into(), "cut".into())].into(),
            hidden_sizes: 0,
            doubts: Vec::new(),
            warming: None,
            sites: 2,
            servers: 4,
            split_by: None,
            ungrouped: None,
            shared_percent: 0,
            classes: Vec::new(),
            classes_without_descriptor: Vec::new(),
            outputs: Vec::new(),
            inputs: Vec::new(),
        };
        let mut value = serde_json::from_str(&manifest.to_json().unwrap()).unwrap();
        edit(&mut value);
        Manifest::from_json(&value.to_string())
    }

    #[test]
    fn it_may_be_laid_out_anew_and_lose_the_names_of_its_inputs() {
        let scrubbed = reread(|value| {
            value["settings"]["input"] = json!(["logs"]);
            value["unreadable"] = json!({"a.gz": "cut"});
        });
        assert_eq!(scrubbed.unwrap().sites, 2);
    }

    #[test]
    fn the_checksum_is_of_the_compact_text_with_its_keys_in_order() {
        let json = r#"{"outputs": [{"z": 1, "a": {"y": 2, "b": 3}}], "inputs": [7], "checksum": "",
            "descriptors": [], "unreadable": {"a.gz": "cut"}, "settings": {"ttl": true, "input": []}}"#;
        let covered = r#"{"descriptors":[],"outputs":[{"a":{"b":3,"y":2},"z":1}],"settings":{"ttl":true},"unreadable":1}"#;
        assert_eq!(checksum_of(json).unwrap(), checksum(covered.as_bytes()));
    }

    #[test]
    fn any_other_edit_is_refused() {
        for (key, edited) in
            [("sites", json!(1)), ("settings", json!({})), ("unreadable", json!({}))]
        {
            let error = reread(|value| value[key] = edited).unwrap_err();
            assert!(matches!(error, RunFault::EditedManifest), "{key}: {error}");
        }
    }
}
