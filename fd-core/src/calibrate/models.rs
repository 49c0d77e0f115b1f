//! The models that are held against a log, with what its fit has already shown.

use bytesize::ByteSize;
use fd_settings::{Period, Value};

use super::candidate::{Candidate, Free};
use crate::cache::{Model, PolicyName, SERVERS, Stale};
use crate::explain::{Fit, Ttl};

/// An object that is over this part of the cache may be refused for want of room, and not by a rule.
const SMALLEST_UNFITTING_PART: u64 = 20;

pub(super) fn candidates(
    cache_bytes: u64,
    given: &[Model],
    fit: &Fit,
    uses_logged_ttls: bool,
    sample_weight: u64,
) -> Vec<Candidate> {
    let ttl = busiest_ttl(fit);
    let objects = fit.objects().saturating_mul(sample_weight);
    let mut plain = match given {
        [] => usual_candidates(objects, uses_logged_ttls || ttl.is_some()),
        _ => given.iter().map(|model| Candidate::new(model.clone(), None, Free::Usable)).collect(),
    };
    let largest = fit.largest_object.filter(|size| *size < cache_bytes / SMALLEST_UNFITTING_PART);
    for Candidate { model, .. } in &mut plain {
        if let Some(size) = largest.filter(|_| !model.names("max-object")) {
            *model = model.with("max-object", in_whole_units(size));
        }
    }
    let Some(ttl) = ttl else { return plain };

    let stale = if ttl.revalidated_share > 0.5 { Stale::Revalidate } else { Stale::Refetch };
    // The log's own word, or its own TTLs, leave no doubt that objects expire.
    let is_certain = uses_logged_ttls || fit.marks_expiry();
    // A queue's turn can pass for a TTL, and a list of the user's may have no queue to show that.
    if !is_certain && !given.is_empty() {
        return plain;
    }
    let expiring = |candidate: &Candidate| {
        let mut candidate = candidate.clone();
        if candidate.model.stale != stale && (given.is_empty() || !candidate.model.names("stale")) {
            candidate.model = candidate.model.with("stale", stale);
        }
        if !uses_logged_ttls && !candidate.model.names("ttl") {
            candidate.model = candidate.model.with("ttl", Period::from_seconds(ttl.seconds).text());
            candidate.assumes_ttl = !is_certain;
        }
        candidate
    };
    let with_ttl: Vec<_> = plain.iter().map(expiring).collect();
    if is_certain { with_ttl } else { [plain, with_ttl].concat() }
}

fn busiest_ttl(fit: &Fit) -> Option<Ttl> {
    let with_ttls = fit.groups().filter_map(|group| Some((group.expiries, *group.expiry.ttl()?)));
    with_ttls.max_by_key(|(expiries, _)| *expiries).map(|(_, ttl)| ttl)
}

fn in_whole_units(size: u64) -> String {
    let units =
        [("GiB", 1 << 30), ("MiB", 1 << 20), ("MB", 1_000_000), ("KiB", 1 << 10), ("KB", 1000)];
    let whole = units.into_iter().find(|(_, bytes)| size.is_multiple_of(*bytes));
    whole.map_or_else(|| ByteSize(size).text(), |(unit, bytes)| format!("{}{unit}", size / bytes))
}

/// A server's way with TTLs is left out of its spec unless the log has any.
fn usual_candidates(objects: u64, has_ttls: bool) -> Vec<Candidate> {
    let mut specs: Vec<_> =
        PolicyName::ALL.iter().map(|policy| (policy.to_string(), None, Free::Usable)).collect();
    specs.extend(["lru,admit=2", "fifo,admit=2"].map(|spec| (spec.into(), None, Free::Usable)));
    let limit = Free::MaxObjects { of_log: objects };
    for server in &SERVERS {
        let spec =
            [server.storage, if has_ttls { server.expiry } else { "" }, server.ranges].concat();
        let with = |options: &&str| (format!("{spec}{options}"), Some(server.name), Free::Usable);
        specs.extend([""].iter().chain(server.usual_options).map(with));
        specs.extend(server.has_fixed_index.then_some((spec, Some(server.name), limit)));
    }
    let candidate = |(spec, server, free): (String, _, _)| {
        Some(Candidate::new(spec.parse().ok()?, server, free))
    };
    specs.into_iter().filter_map(candidate).collect()
}

#[test]
fn every_usual_model_is_a_valid_spec() {
    let of_server = |server: &crate::cache::Server| {
        1 + server.usual_options.len() + usize::from(server.has_fixed_index)
    };
    let of_servers: usize = SERVERS.iter().map(of_server).sum();
    assert_eq!(usual_candidates(100, true).len(), PolicyName::ALL.len() + 2 + of_servers);
}
