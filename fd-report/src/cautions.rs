//! Sentences that go with a run's numbers, wherever they are shown.

use fd_core::tables::Verdicts;
use fd_logs::{Route, Skip, Split};
use fd_run::{Manifest, Stream};
use itertools::Itertools;

use crate::note::Note;
use crate::units::{counted, percent, period};

/// The log's verdicts cast doubt on the ids if at least so many of them, and such a share, disagree.
const MIN_DISAGREEMENTS: u64 = 10;
const MIN_SHARE: f64 = 0.25;

/// Each reason to think that the run's objects or requests are not those of the real cache.
pub fn doubts(run: &Manifest) -> Vec<String> {
    let mut doubts = [run.lines.advice(), run.doubts.clone()].concat();
    doubts.extend(run.warming.iter().flat_map(|warming| warming.doubts.clone()));
    if run.format_version == 1 && !run.spec.counting.is_plain_lru() {
        doubts.push(
            "This run decided --ttl and --entry-probability against an unlimited cache, so a smaller \
             one's hit ratio can be far off. Compute it again to have them simulated."
                .into(),
        );
    }
    if run.hidden_sizes > 0 {
        doubts.push(format!(
            "The logs do not give the whole size behind {} for ranges, so no answer is exact. Log \
             Content-Range; if the cache keeps slices, pass their size with --slice.",
            counted(run.hidden_sizes as usize, "request")
        ));
    }
    if let Some(share) =
        disagreeing(run, |verdicts| (verdicts.late_hits_on_new_ids, verdicts.late_hits))
    {
        doubts.push(format!(
            "Late in the logs, {share} of the logged hits are for ids never seen before, so these hit \
             ratios are too low. If the cache's key leaves out the query or the host, pass \
             --ignore-query or --ignore-host; otherwise the logs are too short, or are a sample."
        ));
    }
    if let Some(share) =
        disagreeing(run, |verdicts| (verdicts.quick_repeats_missed, verdicts.quick_repeats))
    {
        let cause = if run.sites > 1 && !matches!(run.split_by, Some(Split::Site | Split::Server)) {
            "Each site has a cache of its own; --split-by site models that"
        } else if run.servers > 1 && run.split_by != Some(Split::Server) {
            "Each server may have a cache of its own; --split-by server models that"
        } else {
            "The cache's key has more than the id, or some content is not cached: name the id's columns \
             with --columns, drop any --ignore-query or --ignore-host, or leave that content out with --where"
        };
        doubts.push(format!(
            "The logs have a miss for {share} of the requests for an object that was just served, so \
             these hit ratios are higher than that cache's. {cause}."
        ));
    }
    doubts
}

/// `count` gives the verdicts that disagree with the ids, and all that were tested.
fn disagreeing(run: &Manifest, count: fn(&Verdicts) -> (u64, u64)) -> Option<String> {
    let served = run.classes.iter().filter(|class| class.stream == Stream::Served);
    let counts = served.map(|class| count(&class.summary.verdicts));
    let (against, tested) = counts.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    let share = against as f64 / tested as f64;
    (against >= MIN_DISAGREEMENTS && share >= MIN_SHARE).then(|| percent(share))
}

/// For whatever comes from a run that skipped damaged logs.
pub fn left_out(name: &str, files: usize) -> String {
    let files = counted(files, "unreadable file");
    format!(
        "{name} lacks some requests, since its run left out {files}. No answer from it is exact."
    )
}

/// Says how much time the figures leave out, if any.
pub(crate) fn gaps(gap_seconds: u64) -> Option<Note> {
    let fact = format!(
        "The logs have gaps of {} in all, with no lines or only stray ones. That time is left out of every \
         mean, percentile and month.",
        period(gap_seconds as f64)
    );
    (gap_seconds > 0)
        .then(|| Note::new(fact, "If no lines are missing, read the logs with --complete-logs."))
}

/// Says how many sites and servers each cache stands for, since that decides what it models.
pub fn pooling(run: &Manifest) -> String {
    pooling_note(run).to_string()
}

pub(crate) fn pooling_note(run: &Manifest) -> Note {
    let skipped = run.lines.skipped.get(Skip::NothingToSplitBy.name()).map(|lines| {
        format!(
            "{} had no value to split by, so no cache here serves them.",
            counted(*lines as usize, "line")
        )
    });
    let shards = run.spec.counting.shards;
    let shards = shards.are_several().then(|| {
        format!("Each cache is {} equal servers, and a size is the sum of theirs.", shards.count())
    });
    let Note { fact, advice } = places(run);
    let advice = [advice].into_iter().chain(run.ungrouped.clone()).join(" ");
    Note::new([fact].into_iter().chain(shards).chain(skipped).join(" "), advice.trim())
}

fn places(run: &Manifest) -> Note {
    let counts = [(run.sites, "site"), (run.servers, "server")].into_iter();
    let mut named = counts.filter(|(number, _)| *number > 0).map(|(n, thing)| counted(n, thing));
    let named = named.join(" and ");
    if named.is_empty() {
        let pooled = if run.all_classes().count() == 1 {
            "all of their requests are pooled"
        } else {
            "each class is one cache"
        };
        return format!("The logs name no site or server; {pooled}.").into();
    }
    match run.split_by {
        None if run.spec.logs.route() == Route::Sql => {
            format!("The logs come from {named}; each class is one cache.").into()
        }
        Some(Split::Server) if run.spec.logs.route() == Route::UrlBucket => Note::new(
            format!("The logs come from {named}. Each cache is one bucket of a server's URLs."),
            "Servers are pooled if there are more buckets in all than --reducers.",
        ),
        Some(Split::Server) => {
            format!("The logs come from {named}, and each server is one cache.").into()
        }
        Some(Split::Site) => {
            format!("The logs come from {named}; the servers of a site share one cache.").into()
        }
        Some(Split::Host | Split::Map | Split::Cpcode) | None
            if run.sites.max(run.servers) == 1 =>
        {
            format!("The logs come from {named}.").into()
        }
        Some(Split::Host | Split::Map | Split::Cpcode) | None => Note::new(
            format!(
                "This pools {named}, so it models a shield or a perfectly shared cluster, not an edge."
            ),
            "For edges, compute with --split-by site or --split-by server.",
        ),
    }
}
