//! Many ids with one exact size and one tail are a single object. This decides what to do about the part
//! that tells them apart: a host that is a machine or a client, or a token in the query or the path.

use fd_core::text::quoted;
use foldhash::HashSet;
use itertools::Itertools;

use super::fault::{Cure, Fault, Remedy};
use super::joining::{Joining, MIN_SHARE, Objects, hash};
use super::parts::{Part, in_path, in_query};
use super::trial::Trial;
use crate::field::text;
use crate::findings::HostDoubt;
use crate::formats::Options;
use crate::witness::{Name, is_among};

/// A part whose values do not look random stops a job only for this share of its requests.
const MIN_SHARE_IF_NOT_RANDOM: f64 = 0.05;
/// A part with one of these in its name grants access, which no cache keys on.
const TOKEN_WORDS: [&str; 4] = ["token", "hmac", "signature", "jsessionid"];
/// One with any of these words probably does.
const LIKELY_TOKEN_WORDS: &str = "session sessionid sid sig secure auth key exp expires expire";
/// The names of sites start so, and those of machines do not.
const SITE_LABELS: &str =
    "www static cdn img images media assets shop blog download downloads mirror files video";

pub(super) fn audit(trial: &Trial, options: &Options) -> Vec<Fault> {
    let objects = Objects::of(trial);
    let doubt = options.findings.shapes.iter().map(|shape| shape.host).max().unwrap_or_default();
    let doubts_host = doubt != HostDoubt::None && !trial.reading.has_id;
    let of_host = doubts_host.then(|| of_host(&objects, doubt)).flatten();
    let of_host = of_host.or_else(|| of_missing_host(&objects));
    let parts = in_path(&objects).into_iter().chain(in_query(&objects));
    of_host.into_iter().chain(parts.filter_map(|part| of_part(&objects, part))).collect()
}

fn of_host(objects: &Objects<'_>, doubt: HostDoubt) -> Option<Fault> {
    let hosts: HashSet<_> = objects.all.iter().map(|object| object.url.host).collect();
    let joining = Joining::of(objects, |url| hash((url.path, url.query)));
    let are_clients =
        hosts.len() >= 20 && objects.are_nearly_all_new(&joining) && joining.is_allowed_by_sizes();
    let serve_one_site =
        joining.is_proved_by_sizes() && objects.has_share(joining.joined, MIN_SHARE);
    // A cache keeps mirrors and aliases apart, though they serve one site.
    let is_a_sites = |host: &&[u8]| {
        host.split(|byte| *byte == b'.').next().is_some_and(|label| is_among(label, SITE_LABELS))
    };
    let are_aliases = doubt == HostDoubt::Vague && hosts.len() < 20 && hosts.iter().any(is_a_sites);
    if are_aliases || !(are_clients || serve_one_site) {
        return None;
    }
    let example = quoted(&text(objects.all[0].url.host));
    let cause = format!(
        "the host, such as {example}, may be the machine that logged or the client, or some other site, since a path has one size on all hosts"
    );
    let are_machines = hosts.iter().all(|host| !host.contains(&b'.') || host.starts_with(b"ip-"));
    let remedy = if are_machines && serve_one_site {
        Remedy::Use(Cure::IgnoreHost)
    } else {
        Remedy::Ask(Some(Cure::IgnoreHost))
    };
    Some(Fault { cause, remedy })
}

/// A proxy logs a whole URL for HTTP/2 and a path for HTTP/1.1, so one object may have two ids.
fn of_missing_host(objects: &Objects<'_>) -> Option<Fault> {
    let (bare, named): (Vec<_>, Vec<_>) =
        objects.all.iter().map(|object| object.url).partition(|url| url.host.is_empty());
    let bare: HashSet<_> = bare.iter().map(|url| (url.path, url.query)).collect();
    let doubled = named.iter().filter(|url| bare.contains(&(url.path, url.query))).count();
    if !objects.has_share(doubled, MIN_SHARE) {
        return None;
    }
    let cause = "some requests for a path name its host, and others do not";
    Some(match named.iter().map(|url| url.host).all_equal() {
        true => Fault { cause: cause.into(), remedy: Remedy::Use(Cure::IgnoreHost) },
        false => Fault {
            cause: format!(
                "{cause}. Log the Host header, or pass --ignore-host if all hosts serve one site"
            ),
            remedy: Remedy::Ask(None),
        },
    })
}

fn of_part(objects: &Objects<'_>, part: Part) -> Option<Fault> {
    let Part { joining, cure, name, is_random, has_time } = part;
    let is_token =
        is_random && TOKEN_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word));
    let is_likely_token = is_token
        || has_time
        || Name::new(&name).has(LIKELY_TOKEN_WORDS)
        || joining.is_for_one_viewer();
    let is_material = objects
        .has_share(joining.joined, if is_random { MIN_SHARE } else { MIN_SHARE_IF_NOT_RANDOM });
    let is_proved = joining.is_proved_by_sizes() && objects.has_share(joining.joined, MIN_SHARE);
    let may_be_ignored = is_material && !joining.is_in_real_key(objects);

    let (place, flag) = match cure {
        Cure::IgnorePath(_) => ("path", "--ignore-path"),
        _ => ("query", "--ignore-query"),
    };
    let remedy = if may_be_ignored && is_token && (is_proved || joining.compared == 0) {
        Remedy::Use(cure)
    } else if may_be_ignored && (is_token || (is_proved && is_likely_token)) {
        Remedy::Ask(Some(cure))
    } else if is_proved || objects.are_nearly_all_new(&joining) {
        Remedy::Warn(format!("If the cache leaves that out of its key, name it in {flag}"))
    } else {
        return None;
    };
    let part = if name.is_empty() { "a part that looks random".into() } else { quoted(&name) };
    let [ids, requests] = [objects.all.len(), objects.requests];
    let cause = format!(
        "the ids make {ids} objects in {requests} requests, and {} without {part} in the {place}. The sizes \
         allow that, so it may be a token or a tracking code",
        ids - joining.joined
    );
    Some(Fault { cause, remedy })
}
