//! What is being sized: a run, a folder of descriptors, or one descriptor.

use fd_core::Descriptor;
use fd_core::exact::{Observed, Period};
use fd_core::sizing::Sizing;
use fd_logs::Split;
use fd_store::manifest::{Manifest, Stream};

use crate::fleet::Fleet;
use crate::units::counted;

#[derive(Clone, Debug)]
pub struct Subject {
    pub label: String,
    /// If it is a run.
    pub manifest: Option<Manifest>,
    pub caches: Vec<Cache>,
    /// What its loader has to tell the reader.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Cache {
    pub name: String,
    pub stream: Stream,
    /// A mix that was written into a run's folder is not one of the run's caches.
    pub in_fleet: bool,
    pub sizing: Sizing,
    /// Only a report needs these three.
    pub descriptor: Option<Descriptor>,
    pub traffic: Vec<Period>,
    pub observed: Option<Observed>,
}

impl Subject {
    /// One for each stream that it has, since a miss is also a served request.
    pub(crate) fn fleets(&self) -> Vec<Fleet<'_>> {
        let of_stream = |stream| {
            Fleet(
                self.caches
                    .iter()
                    .filter(|cache| cache.in_fleet && cache.stream == stream)
                    .collect(),
            )
        };
        [Stream::Served, Stream::Miss]
            .map(of_stream)
            .into_iter()
            .filter(|fleet| !fleet.0.is_empty())
            .collect()
    }

    /// What a reader must know before acting on any of its numbers.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        let Some(run) = &self.manifest else {
            if self.fleets().iter().any(|fleet| fleet.0.len() > 1) {
                notes.push("With no manifest, the fleet takes these descriptors for caches that work side by side. If they are alternatives, such as mixes, it means nothing.".into());
            }
            return notes;
        };
        notes.push(pooling(run));
        if run.descriptors.iter().all(|descriptor| descriptor.stream == Stream::Miss) {
            notes.push(
                "The run describes the miss stream, which is what a parent tier sees.".into(),
            );
        }
        if !run.unreadable.is_empty() {
            notes.push(format!(
                "The run left out {}.",
                counted(run.unreadable.len(), "unreadable file")
            ));
        }
        notes
    }
}

pub fn pooling(run: &Manifest) -> String {
    let named = [(run.sites, "site"), (run.servers, "server")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    let named =
        named.map(|(number, thing)| counted(number, thing)).collect::<Vec<_>>().join(" and ");
    match run.split_by {
        _ if named.is_empty() => {
            "The logs name no site or server; all of their requests are pooled.".into()
        }
        Some(Split::Server) if !run.settings.contains_key("split-by") => {
            format!(
                "The logs come from {named}. The descriptors are URL buckets of each server; servers are pooled if there are more buckets in all than --reducers."
            )
        }
        Some(Split::Server) => {
            format!("The logs come from {named}, and each server has a descriptor of its own.")
        }
        Some(Split::Site) => {
            format!("The logs come from {named}; each descriptor pools the servers of one site.")
        }
        _ if run.sites.max(run.servers) == 1 => format!("The logs come from {named}."),
        _ => format!(
            "This pools {named}, so it models a shield or a perfectly shared cluster, not an edge. \
             For edges, compute with --split-by site or --split-by server."
        ),
    }
}

/// A sort key that puts `2` before `10`.
pub fn natural_order(name: &str) -> (u64, String) {
    (
        name.split('^').next().and_then(|number| number.parse().ok()).unwrap_or(u64::MAX),
        name.to_owned(),
    )
}
