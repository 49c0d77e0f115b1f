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
use datafusion::logical_expr::LogicalPlan;
use fd_core::descriptor::config::{Entry, parse_concat, parse_customers, parse_mix};
use fd_core::text::{LineError, decode, quoted};
use fd_store::{Location, Storage, StoredFile, in_parallel, without_key};
use itertools::Itertools;

use crate::call::Call;
use crate::error::{failure, usage_error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigKind {
    Mix,
    Concat,
    /// A customer map, whose names are grouped by what precedes their last `^`.
    Customers,
}

/// The classes that make one output.
#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    pub file: StoredFile,
    pub entries: Vec<Entry>,
}

impl Config {
    /// How errors name a line.
    pub fn label(&self, entry: &Entry) -> String {
        format!("{} ({}: line {})", quoted(&entry.class), self.file.location, entry.line)
    }
}

/// The configs in a file, a folder or a glob, with their classes as they are written.
pub fn read_configs(
    storage: &Storage,
    location: &Location,
    kind: ConfigKind,
) -> Result<Vec<Config>> {
    if *location == Location::Standard {
        return Err(usage_error("a config must be a file"));
    }
    let files = storage.find(location).map_err(failure)?;
    let configs = in_parallel(&files, |found| read_file(storage, &found.file, kind))?.concat();
    if let Some(twin) = configs.iter().duplicates_by(|config| &config.name).next() {
        let name = quoted(&twin.name);
        return Err(failure(format!(
            "{}: another config is also named {name}",
            twin.file.location
        )));
    }
    Ok(configs)
}

fn read_file(storage: &Storage, file: &StoredFile, kind: ConfigKind) -> Result<Vec<Config>> {
    let bytes = storage.read(file).map_err(failure)?;
    let text = decode(&bytes);
    let alone = |entries| BTreeMap::from([(file.location.plain_name().to_owned(), entries)]);
    let by_name = match kind {
        ConfigKind::Mix => parse_mix(&text).map(alone),
        ConfigKind::Concat => parse_concat(&text).map(alone),
        ConfigKind::Customers => customer_groups(&text),
    };
    let by_name = by_name.map_err(|error| failure(format!("{}: {error}", file.location)))?;
    if by_name.values().all(Vec::is_empty) {
        return Err(failure(format!("{}: it lists no class", file.location)));
    }
    let config = |(name, entries)| Config { name, file: file.clone(), entries };
    Ok(by_name.into_iter().map(config).collect())
}

fn customer_groups(text: &str) -> Result<BTreeMap<String, Vec<Entry>>, LineError> {
    let mut groups: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
    for customer in parse_customers(text)?.iter().unique_by(|customer| &customer.name) {
        let Some((group, _)) = customer.name.rsplit_once('^') else {
            let cause = format!("{} has no ^ to group it by", quoted(&customer.name));
            return Err(LineError { line: customer.line, cause });
        };
        groups.entry(group.into()).or_default().push(Entry::whole(customer.line, &customer.name));
    }
    Ok(groups)
}

pub(crate) fn mix_config(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let kind = if call.switch("customers")? { ConfigKind::Customers } else { ConfigKind::Mix };
    plan(call, kind)
}

pub(crate) fn concat_config(call: &mut Call<'_>) -> Result<LogicalPlan> {
    plan(call, ConfigKind::Concat)
}

fn plan(call: &mut Call<'_>, kind: ConfigKind) -> Result<LogicalPlan> {
    let configs = match call.typed::<Vec<Config>>() {
        Some(configs) => configs,
        None => {
            let mut configs = read_configs(&call.planning.host.storage, &call.location()?, kind)?;
            // A config may name a class as its file is named, with `.keyN`.
            for entry in configs.iter_mut().flat_map(|config| &mut config.entries) {
                entry.class.truncate(without_key(&entry.class).len());
            }
            Arc::new(configs)
        }
    };
    call.planning.sources().files.extend(configs.iter().map(|config| config.file.clone()));

    let column = |text: fn(&Config, &Entry) -> String| -> ArrayRef {
        let of_config =
            |config: &Config| config.entries.iter().map(|entry| text(config, entry)).collect_vec();
        Arc::new(StringArray::from(configs.iter().flat_map(of_config).collect_vec()))
    };
    let batch = RecordBatch::try_from_iter([
        ("config", column(|config, _| config.name.clone())),
        ("class", column(|_, entry| entry.class.clone())),
        ("operation", column(|_, entry| entry.operation.name().into())),
        ("scale", column(|_, entry| entry.scale.clone())),
        ("share", column(|_, entry| entry.share.clone())),
        ("label", column(Config::label)),
    ])?;
    call.scan(MemTable::try_new(batch.schema(), vec![vec![batch]])?)
}

#[test]
fn customers_are_grouped_by_all_but_the_last_part_of_their_names() {
    let groups = customer_groups("1 m f m^f^a\n2 m f m^f^a\n3 m f m^f^b\n4 h s h^s^a\n").unwrap();
    let sizes = groups.iter().map(|(name, entries)| (name.as_str(), entries.len())).collect_vec();
    assert_eq!(sizes, [("h^s", 1), ("m^f", 2)]);
    assert_eq!(customer_groups("\n1 m f plain").unwrap_err().line, 2);
}
