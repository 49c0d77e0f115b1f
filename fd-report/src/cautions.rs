//! Sentences that go with a run's numbers, wherever they are shown.

use fd_logs::{Route, Split};
use fd_run::Manifest;
use itertools::Itertools;

use crate::units::counted;

/// For whatever comes from a run that skipped damaged logs.
pub fn left_out(name: &str, files: usize) -> String {
    let files = counted(files, "unreadable file");
    format!(
        "{name} lacks some requests, since its run left out {files}. No answer from it is exact."
    )
}

/// Says how many sites and servers each cache stands for, since that decides what it models.
pub fn pooling(run: &Manifest) -> String {
    let counts = [(run.sites, "site"), (run.servers, "server")].into_iter();
    let mut named = counts.filter(|(number, _)| *number > 0).map(|(n, thing)| counted(n, thing));
    let named = named.join(" and ");
    if named.is_empty() {
        return "The logs name no site or server; all of their requests are pooled.".into();
    }
    match run.split_by {
        Some(Split::Server) if run.spec.logs.route() == Route::UrlBucket => format!(
            "The logs come from {named}. The descriptors are URL buckets of each server; servers \
             are pooled if there are more buckets in all than --reducers."
        ),
        Some(Split::Server) => {
            format!("The logs come from {named}, and each server has a descriptor of its own.")
        }
        Some(Split::Site) => {
            format!("The logs come from {named}; each descriptor pools the servers of one site.")
        }
        Some(Split::Host | Split::Map | Split::Cpcode) | None => {
            if run.sites.max(run.servers) == 1 {
                return format!("The logs come from {named}.");
            }
            format!(
                "This pools {named}, so it models a shield or a perfectly shared cluster, not an \
                 edge. For edges, compute with --split-by site or --split-by server."
            )
        }
    }
}
