//! Finds the fields that say whether a line counts: its method, its status and the cache's verdict.

use fd_core::explain::CacheStatus;
use itertools::Itertools;

use super::kind::{Kind, is_get};
use super::name::{Name, Rank};
use super::sample::{Field, share};
use super::witnesses::Witnesses;
use crate::field::switch;
use crate::roles::Role;
use crate::verdict::{forbids_storing, has_directive, status_of};

pub(super) fn find(witnesses: &mut Witnesses<'_>) {
    if witnesses.of(Role::Request).is_none() {
        // A cache may have many methods of its own, such as `BAN`.
        let mut methods = witnesses.candidates(Role::Method, |field, rank| match field.kind {
            Kind::Method => rank.is_usual() || field.present().any(is_get),
            Kind::Empty => rank.is_usual(),
            _ => rank <= Rank::Suggests && field.present().any(is_get),
        });
        // An operation's name, such as `GetObject`, serves only where there is no method.
        methods.sort_by_key(|field| field.present().any(|value| value.len() > 8));
        witnesses.take(Role::Method, methods.first().copied());
    }
    find_status(witnesses);
    for role in [Role::Cacheable, Role::Uncacheable, Role::Shield, Role::Edge] {
        let switches = witnesses.candidates(role, |field, rank| {
            rank <= Rank::Suggests && is_switch(field) && names_the_switch(&field.name, role)
        });
        witnesses.take(role, switches.first().copied());
    }
    find_verdict(witnesses);
    find_cache_control(witnesses);
    let has_own_columns = witnesses.given.has_own_columns;
    for (role, kind) in [(Role::Range, Kind::Range), (Role::Site, Kind::Site)] {
        let is_named_so =
            |rank: Rank| rank.is_usual() || (role == Role::Site && rank == Rank::Suggests);
        let mut found = witnesses.candidates(role, |field, rank| {
            field.kind == kind || (has_own_columns && is_named_so(rank))
        });
        // `Content-Range` has the whole size, which `Range` lacks.
        found.sort_by_key(|field| {
            role == Role::Range && !field.present().any(|value| value.contains(&b'/'))
        });
        witnesses.take(role, found.first().copied());
    }
}

/// These switches drop lines, and a name such as `is_edge_browser` or `has_season_pass` is none of them.
fn names_the_switch(name: &Name, role: Role) -> bool {
    match role {
        // `shield` alone may say that the edge went to a shield, and not that a shield wrote the line.
        Role::Shield => name.has("is") && name.ends_with("shield midgress parent request"),
        Role::Edge => name.has("is") && name.ends_with("edge client request"),
        Role::Uncacheable => {
            name.has("cache uncacheable nocache") || name.is("pass bypass ispass isbypass")
        }
        _ => true,
    }
}

fn is_kept(status: &[u8]) -> bool {
    let status = status.rsplit(|byte| *byte == b'/').next().unwrap_or(status);
    [b"200", b"206", b"304"].iter().any(|kept| status.starts_with(*kept))
}

fn find_status(witnesses: &mut Witnesses<'_>) {
    let follows_url =
        |field: &Field<'_>| witnesses.target().is_some_and(|url| field.column == url.column + 1);
    let has_codes = |field: &Field<'_>| {
        let is_code = |value: &[u8]| matches!(value, [b'0'..=b'5', b'0'..=b'9', b'0'..=b'9']);
        share(field.present().map(is_code)) >= Some(0.9)
    };
    // The first lines may all be redirects or errors, and a server may have codes of its own.
    let is_in_its_place = |field: &Field<'_>| {
        let follows_request = follows_url(field) && witnesses.of(Role::Request).is_some();
        follows_request && witnesses.header.is_positional() && has_codes(field)
    };
    let mut found = witnesses.candidates(Role::Status, |field, rank| {
        let has_successes = field.present().any(is_kept);
        let is_of_http = has_successes && witnesses.target().is_some();
        match field.kind {
            _ if is_in_its_place(field) => true,
            Kind::Status => rank <= Rank::Suggests || is_of_http,
            Kind::Empty => rank.is_usual(),
            Kind::Integer if rank > Rank::Suggests => {
                is_of_http && has_codes(field) && field.distinct < 20
            }
            Kind::Integer => has_successes && field.present().all(|value| value.len() <= 3),
            _ => rank.is_usual() && has_successes,
        }
    });
    // A proxy logs its upstream's status too, but has none for what it served itself.
    let answered =
        |field: &Field<'_>| field.present().filter(|status| !status.starts_with(b"0")).count();
    let most_answered = found.iter().map(|field| answered(field)).max().unwrap_or(0);
    found.sort_by_key(|field| {
        (field.rank(Role::Status) == Rank::Upstream, 20 * answered(field) < 19 * most_answered)
    });
    match found[..] {
        [first, second, ..]
            if first.rank(Role::Status) == second.rank(Role::Status)
                && 20 * answered(second) >= 19 * most_answered
                && (second.column == first.column + 1
                    || (second.distinct > 1 && !follows_url(first)))
                && first.share_with(second, |a, b| is_kept(a) == is_kept(b)) < 0.99 =>
        {
            // A cache hides its origin's errors, so the client's status is more often a success.
            let kept = |field: &Field<'_>| field.present().filter(|status| is_kept(status)).count();
            witnesses.take_in_doubt(
                Role::Status,
                if kept(second) > kept(first) { [second, first] } else { [first, second] },
            );
        }
        _ => witnesses.take(Role::Status, found.first().copied()),
    }
}

fn is_switch(field: &Field<'_>) -> bool {
    field.kind == Kind::Boolean
        || (field.filled > 0 && field.present().all(|value| switch(value).is_some()))
}

/// Takes a response's `Cache-Control` header, unless the log shows a cache that overrides it.
fn find_cache_control(witnesses: &mut Witnesses<'_>) {
    let verdicts = witnesses.of(Role::Cache).map_or(&[][..], |field| &field.values);
    let is_overridden = |field: &Field<'_>| {
        let is_hit =
            |verdict| status_of(verdict).and_then(CacheStatus::had_the_object) == Some(true);
        field
            .values
            .iter()
            .zip(verdicts)
            .any(|(header, verdict)| forbids_storing(header) && is_hit(verdict))
    };
    // A request has such a header too, but never these directives.
    let is_a_responses =
        |value: &[u8]| has_directive(value, "public private s-maxage immutable must-revalidate");
    let headers = witnesses.candidates(Role::Uncacheable, |field, _| {
        matches!(field.kind, Kind::Text | Kind::Word | Kind::Query)
            && field.present().any(is_a_responses)
            && field.present().any(|value| has_directive(value, "max-age s-maxage no-store"))
            && !is_overridden(field)
    });
    witnesses.take(Role::Uncacheable, headers.first().copied());
}

fn find_verdict(witnesses: &mut Witnesses<'_>) {
    let verdicts = |field: &Field<'_>| {
        field.different_values().into_iter().filter_map(status_of).collect_vec()
    };
    // A firewall's actions include `pass` and `bypass` too.
    let has_hit_or_miss = |field: &Field<'_>| {
        verdicts(field)
            .iter()
            .any(|verdict| matches!(verdict, CacheStatus::Hit | CacheStatus::Miss))
    };
    let mut found = witnesses.candidates(Role::Cache, |field, rank| match field.kind {
        Kind::Verdict => rank <= Rank::Suggests || (rank == Rank::Silent && has_hit_or_miss(field)),
        Kind::Word | Kind::Text if rank == Rank::Suggests => has_hit_or_miss(field),
        _ => {
            (rank.is_usual() && witnesses.given.has_own_columns)
                || (rank == Rank::Suggests && is_switch(field))
        }
    });
    // Of two accounts of one response, only the fuller one may tell a pass from a miss.
    found.sort_by_key(|field| {
        (field.kind != Kind::Verdict, !verdicts(field).contains(&CacheStatus::Uncacheable))
    });
    witnesses.take(Role::Cache, found.first().copied());
}

/// Whether each row is a whole response to a `GET`, as far as its fields say.
pub(super) fn whole_responses(witnesses: &Witnesses<'_>) -> Vec<bool> {
    let has = |role, row: usize, test: fn(&[u8]) -> bool| {
        witnesses
            .of(role)
            .is_none_or(|field| field.values[row].is_empty() || test(field.values[row]))
    };
    let is_get_line = |line: &[u8]| line.starts_with(b"GET ");
    let is_whole = |row: usize| {
        witnesses.target().is_none_or(|url| !url.values[row].is_empty())
            && has(Role::Method, row, is_get)
            && has(Role::Request, row, is_get_line)
            && has(Role::Status, row, |status| {
                status.starts_with(b"200") || status.ends_with(b"/200")
            })
    };
    (0..witnesses.fields.first().map_or(0, |field| field.values.len())).map(is_whole).collect()
}
