//! `mix_config(location)` and `concat_config(location)`: a row for each line of each config.
//!
//! ```sql
//! SELECT config, fd_mix(descriptor, scale) FROM mix_config('conf/*') LEFT JOIN read_stdtime('run') USING (class) GROUP BY config;
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use fd_core::config::{Entry, parse_concat, parse_customers, parse_mix};
use fd_core::text::{LineError, decode, quoted};
use fd_store::{Location, StoredFile, without_key};
use itertools::Itertools;

use crate::sql::Call;
use crate::{Host, failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigKind {
    Mix,
    Concat,
    /// A customer map, whose names are grouped by what precedes their last `^`.
    Customers,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    pub file: Location,
    pub entries: Vec<Entry>,
}

impl Config {
    /// How errors name a line.
    pub fn label(&self, entry: &Entry) -> String {
        format!("{} ({}: line {})", quoted(&entry.class), self.file, entry.line)
    }
}

pub fn read_configs(host: &Host, location: &Location, kind: ConfigKind) -> Result<Vec<Config>> {
    if *location == Location::Standard {
        return Err(crate::error::wrong_call("a config must be a file"));
    }
    let files: Vec<_> =
        host.storage.find(location).map_err(failure)?.into_iter().map(|found| found.file).collect();
    let configs = fd_store::in_parallel(&files, |file| {
        let bytes = host.storage.read(file).map_err(failure)?;
        match parse(file, &decode(&bytes), kind) {
            Ok(configs) if configs.iter().any(|config| !config.entries.is_empty()) => Ok(configs),
            Ok(_) => Err(failure(format!("{}: it lists no class", file.location))),
            Err(error) => Err(failure(format!("{}: {error}", file.location))),
        }
    })?;
    let configs = configs.concat();
    if let Some(twin) = configs.iter().duplicates_by(|config| &config.name).next() {
        return Err(failure(format!(
            "{}: another config is also named {}",
            twin.file,
            quoted(&twin.name)
        )));
    }
    host.seen().inputs.extend(files);
    Ok(configs)
}

fn parse(file: &StoredFile, text: &str, kind: ConfigKind) -> Result<Vec<Config>, LineError> {
    let config = |name: &str, mut entries: Vec<Entry>| {
        for entry in &mut entries {
            entry.class.truncate(without_key(&entry.class).len());
        }
        Config { name: name.into(), file: file.location.clone(), entries }
    };
    let entries = match kind {
        ConfigKind::Mix => parse_mix(text)?,
        ConfigKind::Concat => parse_concat(text)?,
        ConfigKind::Customers => {
            let mut groups: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
            for customer in
                parse_customers(text)?.into_iter().unique_by(|customer| customer.name.clone())
            {
                let no_group = || LineError {
                    line: customer.line,
                    cause: format!("{} has no ^ to group it by", quoted(&customer.name)),
                };
                let (group, _) = customer.name.rsplit_once('^').ok_or_else(no_group)?;
                groups
                    .entry(group.into())
                    .or_default()
                    .push(Entry::whole(customer.line, &customer.name));
            }
            return Ok(groups.into_iter().map(|(name, entries)| config(&name, entries)).collect());
        }
    };
    Ok(vec![config(file.location.plain_name(), entries)])
}

pub(crate) fn table(call: &mut Call<'_>, kind: ConfigKind) -> Result<MemTable> {
    let configs = read_configs(call.host, &call.location()?, kind)?;
    let column = |text: fn(&Config, &Entry) -> String| {
        let texts = configs
            .iter()
            .flat_map(|config| config.entries.iter().map(move |entry| text(config, entry)));
        Arc::new(StringArray::from_iter_values(texts.collect_vec())) as ArrayRef
    };
    let batch = RecordBatch::try_from_iter([
        ("config", column(|config, _| config.name.clone())),
        ("class", column(|_, entry| entry.class.clone())),
        ("operation", column(|_, entry| entry.operation.name().into())),
        ("scale", column(|_, entry| entry.scale.clone())),
        ("share", column(|_, entry| entry.share.clone())),
        ("label", column(Config::label)),
    ])?;
    MemTable::try_new(batch.schema(), vec![vec![batch]])
}
