//! The stage that completes the fit, and judges whether it explains the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::changes::{Changes, ShieldAge};
use super::cliff::{Cliff, roundest};
use super::cures;
use super::error::{ExplainError, MAX_SITES};
use super::groups::{Group, Groups};
use super::histogram::{Bins, Verdicts};
use super::parameters::SizeEvidence;
use super::retention::{Retention, Survivals};
use super::review::{Repeats, ReviewSums};
use super::spec::{Depth, ExplainSpec};
use super::stage::{Label, Stage, sums_among};
use super::ttl::Expiry;
use crate::post::{Holding, Post};
use crate::traffic::{Clock, Coverage, Warming, Window};

/// At most this share of all requests may be far from what the fit says.
const MAX_UNEXPLAINED: f64 = 0.01;
/// Up to this share of all requests are called evicted though they may also have been past a TTL.
const MAX_UNDECIDED: f64 = 0.008;
/// Where the fit is wrong for more than this share of the repeats, it must avoid this share of the
/// errors of always giving the commoner verdict.
const FEW_ERRORS: f64 = 0.01;
const MIN_SKILL: f64 = 0.5;
/// No fetch is taken to last longer than this.
const LONGEST_FETCH_MS: u64 = 30_000;
/// How many quick misses of larger objects it takes to find a limit on an object's size.
const MIN_OVERSIZED: u64 = 20;
/// A few hits are logged before the miss that fetched their copy, so even a site that began cold may
/// show a hit on one in this many of the objects that it sees for the first time.
const FIRST_SIGHTS_PER_STRAY_HIT: u64 = 1000;

/// What a log's verdicts say about the caches that wrote it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub(super) groups: Groups,
    pub retentions: BTreeMap<String, Retention>,
    /// A miss within this time of another is taken to have come during that one's fetch.
    pub fetch_ms: u64,
    /// The share of the first requests in that time that missed, and did not wait.
    pub(super) uncollapsed_share: f64,
    /// The requests for copies whose past the log shows, and how many of their verdicts it gets wrong.
    pub judged: u64,
    pub errors: u64,
    pub unexplained: Option<Unexplained>,
    /// Whether many copies are gone before any TTL could show, so that they may have been past one too.
    pub may_hide_ttls: bool,
    pub parameters: BTreeMap<String, SizeEvidence>,
    /// No larger object is ever stored.
    pub largest_object: Option<u64>,
    /// What a site is taken to do, where a change does not say.
    pub shield_age: ShieldAge,
    pub coverage: Coverage,
    /// The Unix second at which the warm part begins.
    pub warm_start: u64,
    pub(super) tries: Vec<Changes>,
}

/// How a log goes against the fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unexplained {
    /// So many requests missed soon after their site had served a fresh copy, or go against their TTL.
    EarlyMisses(u64),
    /// The fitted model predicts the log's verdicts little better than a guess does.
    NoSkill,
}

impl Fit {
    /// The groups that had any repeated request.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.groups.iter().filter(|group| group.repeats > 0)
    }

    /// The share of the judged verdicts that it gives. `None` if no request is a repeat.
    pub fn agreement(&self) -> Option<f64> {
        (self.judged > 0).then(|| 1.0 - self.errors as f64 / self.judged as f64)
    }

    /// Whether each miss of a copy that its site had served is known to be either expired or evicted.
    pub fn tells_expiry_from_eviction(&self) -> bool {
        self.unexplained.is_none() && !self.may_hide_ttls
    }

    /// Whether requests miss once they are past the TTL on their own line.
    pub fn obeys_logged_ttls(&self) -> bool {
        self.groups.obeys_logged_ttls
    }

    /// Whether the log has a word for a copy that had expired.
    pub fn marks_expiry(&self) -> bool {
        self.groups.marks_expiry
    }

    /// How many objects the log has.
    pub fn objects(&self) -> u64 {
        self.groups.keys
    }
}

/// Returns the fit if the job ends with this stage.
pub(super) fn run(spec: &ExplainSpec, post: &dyn Post) -> Result<Option<Fit>, ExplainError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let mut sums = ReviewSums::default();
    for label in sums_among(&labels) {
        sums.add(post.open_value(label)?);
        if sums.sites.len() > MAX_SITES {
            return Err(ExplainError::TooManySites);
        }
        post.reserve_for(Holding::Names, 2 * sums.memory())?;
    }
    let mut fit = fit(post.open_value(&Label::Groups)?, sums, spec)?;
    match spec.depth {
        Depth::Fit => return Ok(Some(fit)),
        Depth::Rows => {}
        Depth::Explanation => {
            fit.tries = match spec.tries.is_empty() && fit.unexplained.is_none() {
                true => cures::worth_trying(&fit.groups.groups, &fit.parameters, &fit.retentions),
                false => spec.tries.clone(),
            };
            post.send_value(Stage::Finish, 0, &Label::Fit, &fit)?;
        }
    }
    post.broadcast(Stage::Causes, &Label::Fit, &fit)?;
    Ok(None)
}

fn fit(mut groups: Groups, sums: ReviewSums, spec: &ExplainSpec) -> Result<Fit, ExplainError> {
    let mut verdicts = Verdicts::default();
    let mut errors = 0;
    let mut far_off = 0;
    for (number, of_trial) in &sums.grace {
        let group = &mut groups.groups[*number];
        let Some((ttl, wrong)) = group.grace.and_then(|trial| trial.winner(of_trial)) else {
            continue;
        };
        group.expiry = Expiry::After(ttl);
        group.expiries = of_trial.misses;
        group.undecided = 0;
        verdicts += Verdicts {
            hits: of_trial.judged - of_trial.misses,
            misses: of_trial.misses,
            ..verdicts
        };
        errors += wrong;
    }
    let has_grace =
        |group: usize| groups.groups[group].expiry.ttl().is_some_and(|ttl| ttl.grace_ms > 0);
    let mut by_site = Vec::new();
    let mut everywhere = Survivals::default();
    for site in sums.sites.values() {
        let mut repeats = Repeats::default();
        let without_grace = site.repeats.iter().filter(|(group, _)| !group.is_some_and(has_grace));
        without_grace.for_each(|(_, more)| repeats.add(more));
        everywhere.add(&repeats.survivals);
        by_site.push(repeats);
    }
    let (fetch_ms, uncollapsed_share) = fetch_time(&everywhere.unused.bins());

    let mut undecided: u64 = groups.groups.iter().map(|group| group.undecided).sum();
    let mut retentions = BTreeMap::new();
    for ((name, site), repeats) in sums.sites.iter().zip(by_site) {
        let began_warm =
            site.first_sights.hits > site.first_sights.count() / FIRST_SIGHTS_PER_STRAY_HIT;
        let of_groups = site.repeats.values().map(|repeats| repeats.survivals.longest_idle_ms());
        let longest_idle_ms = of_groups.fold(repeats.left_over.total().last_hit, u64::max);
        let (mut retention, of_retention) =
            Retention::fit(&repeats.survivals, fetch_ms, longest_idle_ms, began_warm);
        let left_over = repeats.left_over.bins();
        let lost_early = left_over.iter().filter(|(times, _)| retention.mostly_keeps(times.start));
        undecided += Verdicts::of_all(lost_early).misses;
        retention.allow_for_little_content(site.distinct_bytes);
        retentions.insert(name.clone(), retention);
        verdicts += repeats.verdicts;
        errors += of_retention.all + repeats.against_ttl;
        far_off += of_retention.early + repeats.against_ttl;
    }
    let is_skilled = errors as f64 <= FEW_ERRORS * verdicts.count() as f64
        || errors as f64 <= (1.0 - MIN_SKILL) * verdicts.hits.min(verdicts.misses) as f64;
    let unexplained = match far_off as f64 > MAX_UNEXPLAINED * sums.requests as f64 {
        true => Some(Unexplained::EarlyMisses(far_off)),
        false => (!is_skilled).then_some(Unexplained::NoSkill),
    };
    // Of the servers that write such logs, only nginx says that a copy had expired.
    let is_nginx = spec.may_be_nginx && groups.marks_expiry;
    Ok(Fit {
        may_hide_ttls: undecided as f64 > MAX_UNDECIDED * sums.requests as f64,
        groups,
        retentions,
        fetch_ms,
        uncollapsed_share,
        judged: verdicts.count(),
        errors,
        unexplained,
        parameters: sums.parameters,
        largest_object: largest_object(&sums.by_size.bins()),
        shield_age: if is_nginx { ShieldAge::Ignored } else { ShieldAge::Obeyed },
        warm_start: warm_start(&sums.coverage, spec)?,
        coverage: sums.coverage,
        tries: Vec::new(),
    })
}

/// For how long after a miss the next request often misses too, and how often it does.
fn fetch_time(first_repeats: &Bins) -> (u64, f64) {
    /// Misses are often if they are more than one to so many hits.
    const HITS_TO_A_MISS: i64 = 9;
    /// The time is over once the hits are this far ahead.
    const LEAD: i64 = 200;
    let share_until = |end_ms: u64| {
        let within =
            Verdicts::of_all(first_repeats.iter().filter(|(times, _)| times.start <= end_ms));
        within.misses as f64 / within.count().max(1) as f64
    };
    let mut score = 0;
    let mut best = (0, 0);
    for (times, verdicts) in
        first_repeats.iter().take_while(|(times, _)| times.start <= 2 * LONGEST_FETCH_MS)
    {
        score += HITS_TO_A_MISS * verdicts.misses.cast_signed() - verdicts.hits.cast_signed();
        if score > best.0 {
            best = (score, times.end - 1);
        } else if score < best.0 - LEAD {
            break;
        }
    }
    // Misses that go on for longer have another cause, as does one miss alone.
    let is_a_fetch = best.1 <= LONGEST_FETCH_MS && best.0 > HITS_TO_A_MISS;
    let fetch_ms = if is_a_fetch { best.1 } else { 0 };
    (fetch_ms, share_until(fetch_ms))
}

fn largest_object(by_size: &Bins) -> Option<u64> {
    let Cliff { last_hit, first_miss, .. } = Cliff::find(by_size, MIN_OVERSIZED)?;
    roundest(last_hit..=first_miss - 1, &[1 << 30, 1 << 20, 1_000_000, 1 << 10, 1000, 1])
}

/// A log that is too short to have a warm part is taken whole.
fn warm_start(coverage: &Coverage, spec: &ExplainSpec) -> Result<u64, ExplainError> {
    let clock = Arc::new(Clock::new(coverage.clone(), coverage.span().start, None));
    match (Window::warm(&clock, Warming::from(spec.after_seconds)), spec.after_seconds) {
        (Some(window), _) => Ok(window.start),
        (None, Some(_)) => Err(ExplainError::NoWarmPart),
        (None, None) => Ok(coverage.span().start),
    }
}
