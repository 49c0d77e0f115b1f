//! One id that keeps alternating between whole sizes is several objects. This looks for what tells them apart.
//!
//! Compressed and plain copies, cut-off downloads and pages whose size varies also give one id several
//! sizes. Those are ordinary, so a field counts only if it explains the sizes in a way that they would not.

use fd_core::text::quoted;
use itertools::Itertools;

use super::content::ContentKind;
use super::explanation::{Explanation, Suspect, explain, suspects};
use super::fault::{Cure, Fault, Remedy, for_shell};
use super::head::Head;
use super::trial::{Reading, Request, Trial};
use crate::formats::Options;
use crate::path_part::PathPart;
use crate::roles::Role;
use crate::sizes::{SIGNATURE_NAMES_CONTENT, SizeHistory, hides_many_objects};
use crate::url::without_secrets;
use crate::witness::{Field, Kind, Rank, SAMPLE_ROWS, host_among, is_host_name, share};

/// A job is stopped only for changes of size in at least this share of its requests.
const MIN_SHARE_TO_STOP: f64 = 0.02;
const MIN_SHARE_UNEXPLAINED: f64 = 0.1;
/// Sizes that are nearer than this may differ only in their headers.
const MIN_RATIO: f64 = 1.25;
/// The fields with these words in their names follow from the response or the client, and choose no object.
const CONSEQUENCES: &str = "bytes size length len time duration ratio gzip encoding compression etag modified md5 hash checksum \
                            type mime accept agent ua user client session cookie referer referrer status code result range";
/// Words in the names of fields that identify a site.
const SITES: &str = "host hostname vhost domain site tenant zone bucket service app customer account project namespace \
                     backend upstream ingress router frontend distribution";

/// `with_fields` reads the heads again, with every field that has no part in the id.
pub(super) fn audit<'a>(
    trial: &Trial,
    heads: &[&Head],
    options: &Options,
    with_fields: impl FnOnce() -> &'a Trial,
) -> Option<Fault> {
    let signed = trial.requests.iter().filter(|request| request.lost_doubtful_signature);
    if hides_many_objects(
        &signed.filter_map(|request| Some((request.id, request.size?))).collect_vec(),
    ) {
        return Some(Fault {
            cause: SIGNATURE_NAMES_CONTENT.into(),
            remedy: Remedy::Ask(Some(Cure::KeepSignatures)),
        });
    }
    let all = suspects(&trial.requests);
    // A size that never comes again is of a cut-off download or a changing page, which nothing explains.
    if !all.iter().any(|suspect| !suspect.history.recurring.is_empty()) {
        return None;
    }
    let by_file = || by_path(&all, trial, heads, options);
    let rich = with_fields();
    let of_fields = suspects(&rich.requests);
    let explained = explanations(rich, &of_fields);
    let has_ordinary_cause = explained.iter().any(|(_, explanation)| explanation.goes_one_way);
    let by_field = explained.iter().filter_map(|(field, explanation)| {
        let remedy = remedy_for(field, explanation, rich, options)?;
        let name = rich.field_names[field.column].escape_debug();
        let cause = format!(
            "{}, and the field {name} says which",
            described(&of_fields[explanation.example])
        );
        let fault = Fault { cause, remedy };
        Some(Explained { fault, spared: explanation.spared, values: field.distinct })
    });
    // Of the fields that explain the sizes, one with needless values spares fewer changes.
    let best = by_field.max_by(|a, b| {
        let by_sureness = a.is_sure().cmp(&b.is_sure());
        by_sureness.then(a.spared.total_cmp(&b.spared)).then(b.values.cmp(&a.values))
    });
    match best {
        Some(best) if best.is_sure() => Some(best.fault),
        _ => by_file()
            .or(best.map(|best| best.fault))
            .or_else(|| unexplained(&all, trial, has_ordinary_cause, options)),
    }
}

/// What comes of one field that explains the sizes.
struct Explained {
    fault: Fault,
    /// How many changes of size the field spares, and how many different values it has.
    spared: f64,
    values: usize,
}

impl Explained {
    fn is_sure(&self) -> bool {
        matches!(self.fault.remedy, Remedy::Use(_))
    }
}

fn described(suspect: &Suspect<'_>) -> String {
    let name = &suspect.requests[0].name;
    let object = if name.is_empty() {
        "one id".into()
    } else {
        quoted(&without_secrets(suspect.requests[0].url().path))
    };
    let sizes = if suspect.history.recurring.len() > 1 {
        &suspect.history.recurring
    } else {
        &suspect.sizes
    };
    let (least, most) = sizes.iter().minmax().into_option().unwrap_or((&0, &0));
    format!("{object} is several objects, of {least} to {most} bytes")
}

fn explanations<'a>(rich: &'a Trial, suspects: &[Suspect<'_>]) -> Vec<(Field<'a>, Explanation)> {
    let explained = |(column, name): (usize, &String)| {
        // A field may have a host among other things, as HAProxy's captured headers do.
        let value = |index: usize| host_among(&rich.requests[index].fields[column]);
        let explanation = explain(suspects, |request: &Request| value(request.index))?;
        let values = (0..rich.requests.len().min(SAMPLE_ROWS)).map(value);
        Some((Field::new(column, name, values.collect()), explanation))
    };
    rich.field_names.iter().enumerate().filter_map(explained).collect()
}

/// `None` if the field explains the sizes in an ordinary way.
fn remedy_for(
    field: &Field<'_>,
    explanation: &Explanation,
    rich: &Trial,
    options: &Options,
) -> Option<Remedy> {
    let Reading { has_id, has_chosen_id, has_request_line, .. } = rich.reading;
    let cure = |role| Cure::Field(role, rich.field_names[field.column].clone());
    let is_material = explanation.spared >= MIN_SHARE_TO_STOP * rich.requests.len() as f64;
    let is_denied = |role| field.rank(role) == Rank::Denies;
    let has_hosts = rich.requests.iter().any(|request| !request.url().host.is_empty());
    let role = match field.kind {
        // The user has said that these are no part of the key.
        Kind::Host if options.ignore_host => return None,
        Kind::Query | Kind::Path | Kind::Url | Kind::Request
            if options.ignore_query != Default::default() =>
        {
            return None;
        }
        Kind::Host if !field.name.has("client remote peer referer referrer") => Some(Role::Host),
        // A request line has its own query, so another can only be added to it.
        Kind::Query if !is_denied(Role::Query) => {
            Some(if has_request_line { Role::Vary } else { Role::Query })
        }
        Kind::Path | Kind::Url if !is_denied(Role::Path) && !has_request_line => Some(Role::Path),
        Kind::Word
            if field.rank(Role::Host) <= Rank::Suggests && !has_hosts && !options.ignore_host =>
        {
            Some(Role::Host)
        }
        _ => None,
    };
    match role {
        Some(role) if !has_id => return Some(Remedy::Use(cure(role))),
        Some(_) => return is_material.then(|| Remedy::Ask(Some(cure(Role::Vary)))),
        None => {}
    }
    let counts_bytes = || {
        let pairs = rich
            .requests
            .iter()
            .take(field.values.len())
            .enumerate()
            .filter_map(|(row, request)| request.size.zip(field.count_at(row)));
        share(pairs.map(|(size, count)| size.abs_diff(count) <= 2000)) > Some(0.5)
    };
    let is_of_site = field.name.has(SITES) && !field.name.has("bytes size length time status");
    let can_choose = matches!(
        field.kind,
        Kind::Word
            | Kind::Integer
            | Kind::Site
            | Kind::Host
            | Kind::Query
            | Kind::Path
            | Kind::Address
    );
    let is_consequence =
        !can_choose || (field.name.has(CONSEQUENCES) && !is_of_site) || counts_bytes();
    let is_no_copy = explanation.goes_both_ways
        || explanation.has_more_sizes_than_copies
        || (is_of_site && explanation.has_packed_content);
    // A client's address explains a page that is made for each client, but a server's tells sites apart.
    let is_an_address = field.kind == Kind::Address || field.name.has("ip");
    let is_a_clients = is_an_address && !explanation.has_packed_content;
    if is_consequence || !is_no_copy || is_a_clients || !is_material {
        return None;
    }
    let entry = for_shell(&format!("vary={}", rich.field_names[field.column]));
    Some(match has_chosen_id {
        true => {
            Remedy::Warn(format!("If the cache's key has that field, add {entry} to --columns"))
        }
        false => Remedy::Ask(Some(cure(Role::Vary))),
    })
}

/// Tries the names of the files, and of their folders, as hosts.
fn by_path(
    suspects: &[Suspect<'_>],
    trial: &Trial,
    heads: &[&Head],
    options: &Options,
) -> Option<Fault> {
    if !trial.lacks_hosts() || options.ignore_host {
        return None;
    }
    let fault = |source: PathPart| {
        let hosts = heads.iter().map(|head| source.host_in(&head.path)).collect_vec();
        let explanation = explain(suspects, |request: &Request| hosts[request.file].as_bytes())?;
        let are_host_names =
            hosts.iter().all(|host| host.is_empty() || is_host_name(host.as_bytes()));
        let is_material = explanation.spared >= MIN_SHARE_TO_STOP * trial.requests.len() as f64;
        // One server may compress what another does not.
        let is_no_copy = explanation.goes_both_ways || explanation.has_packed_content;
        if explanation.goes_one_way && !is_no_copy {
            return None;
        }
        let cure = Cure::HostFrom(source);
        let remedy = match (are_host_names && is_no_copy, is_material) {
            (true, _) => Remedy::Use(cure),
            (false, true) => Remedy::Ask(Some(cure)),
            (false, false) => return None,
        };
        let cause = format!(
            "the logs name no host, but {}, and the {source}'s name says which",
            described(&suspects[explanation.example])
        );
        Some((explanation.spared, Fault { cause, remedy }))
    };
    let faults = [PathPart::Folder, PathPart::File].into_iter().filter_map(fault);
    faults.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, fault)| fault)
}

/// How many times larger its largest recurring size is than its smallest.
fn ratio(suspect: &Suspect<'_>) -> f64 {
    let sizes = &suspect.history.recurring;
    sizes.first().zip(sizes.last()).map_or(1.0, |(least, most)| *most as f64 / *least as f64)
}

/// `has_ordinary_cause` is whether some field explains the sizes as copies or cut-off downloads.
fn unexplained(
    suspects: &[Suspect<'_>],
    trial: &Trial,
    has_ordinary_cause: bool,
    options: &Options,
) -> Option<Fault> {
    let is_users_choice = options.ignore_host
        || options.ignore_query != Default::default()
        || trial.reading.has_chosen_id;
    // A download is cut off where a buffer ends, and a player asks for ranges of a few set lengths.
    let is_round = |size: &u64| size.is_multiple_of(512) || *size <= 2;
    let is_same_size = trial.size_test();
    let is_plain = |suspect: &&Suspect<'_>| {
        let smaller =
            suspect.history.recurring.split_last().map_or(&[][..], |(_, smaller)| smaller);
        suspect.content != ContentKind::Other
            && suspect.history.alternates()
            && SizeHistory::compared_by(&suspect.sizes, is_same_size).alternates()
            && suspect.requests[0].has_status
            && !smaller.iter().all(is_round)
            && ratio(suspect) > MIN_RATIO
    };
    let alternating = suspects.iter().filter(is_plain).collect_vec();
    let switches: usize = alternating.iter().map(|suspect| suspect.history.switches).sum();
    if has_ordinary_cause
        || is_users_choice
        || (switches as f64) < MIN_SHARE_UNEXPLAINED * trial.requests.len() as f64
    {
        return None;
    }
    let are_cut_off =
        share(alternating.iter().map(|suspect| suspect.history.is_mostly_whole)) > Some(0.8);
    let (least, most) = alternating.iter().map(|suspect| ratio(suspect)).minmax().into_option()?;
    let has_many = alternating.iter().any(|suspect| {
        suspect.history.has_more_sizes_than_copies() && !suspect.history.is_mostly_whole
    });
    if !has_many && (are_cut_off || most < 1.5 * least || alternating.len() < 3) {
        return None;
    }
    let example = alternating.iter().max_by_key(|suspect| suspect.history.switches)?;
    let cause = format!(
        "{}, and no field says which. The logs may lack the host, the query, or a header that the cache's key has",
        described(example)
    );
    Some(Fault { cause, remedy: Remedy::Ask(None) })
}
