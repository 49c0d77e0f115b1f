//! The stage that gives each request its cause, and replays each cure.

use super::cause::Cause;
use super::fit::Fit;
use super::forecast::Trial;
use super::judge::Judge;
use super::line::CacheStatus;
use super::load::{Load, Loads};
use super::names::Facet;
use super::stage::{Label, Stage, StreamId, streams_with_headers};
use super::stream::{Header, for_each_chunk};
use super::sums::{ByCause, ByFamily, CauseSums};
use crate::post::{Post, PostError};
use crate::traffic::Traffic;

pub(super) fn run(post: &dyn Post) -> Result<(), PostError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let fit: Fit = post.open_value(&Label::Fit)?;
    streams_with_headers(&labels).try_for_each(|stream| sum_stream(stream, &fit, post))
}

fn sum_stream(stream: StreamId, fit: &Fit, post: &dyn Post) -> Result<(), PostError> {
    let header: Header = post.open_value(&Label::Header(stream))?;
    let names = &header.names;
    let mut judge = Judge::new(fit, &header)?;
    let trusted = fit.tries.iter().filter(|_| fit.unexplained.is_none());
    let mut trials: Vec<_> =
        trusted.map(|changes| Trial::new(changes, fit, names, &judge.expiries)).collect();
    let mut sums = CauseSums::default();
    let mut by_place = vec![ByCause::default(); names.places.len()];
    let mut by_agent = vec![ByCause::default(); names.agents.len()];
    let mut by_parameter = ByFamily::new(&names.parameters);
    let mut loads = vec![Load::default(); names.sites.len()];
    let mut lines = Vec::new();
    for_each_chunk(stream, &header, post, |chunk| {
        let of_sums = trials.iter().map(Trial::memory_of_sums).sum();
        judge.reserve(chunk, trials.len() * Trial::BYTES_PER_COPY, of_sums, post)?;
        judge.begin_chunk(chunk);
        lines.clear();
        for visit in chunk.visits {
            if visit.status == CacheStatus::Unknown {
                sums.without_verdict += 1;
                continue;
            }
            let target = chunk.block.target_of(visit);
            let (cause, origin) = match judge.judge(visit, target) {
                Ok(line) => {
                    if line.is_warm && line.site.unused_ms.is_some() {
                        loads[target.site].count(line.demand());
                    }
                    let outcome = (line.cause, line.origin);
                    lines.push(line);
                    outcome
                }
                Err(None) => (None, Traffic::default()),
                Err(cause) => (cause, Traffic { requests: 1, bytes: visit.bytes }),
            };
            sums.count(visit, origin, visit.time_ms / 1000 >= fit.warm_start);
            let Some(cause) = cause else { continue };
            sums.causes[cause as usize] += origin;
            by_place[target.place][cause as usize] += origin;
            by_agent[visit.agent as usize][cause as usize] += origin;
            by_parameter.count(chunk.block.parameters_of(target.key), cause, origin);
        }
        trials.iter_mut().for_each(|trial| trial.take(chunk, &lines));
        Ok(())
    })?;

    let [folders, hosts, parameters, agents] = &mut sums.names;
    for (place, misses) in names.places.iter().zip(&by_place) {
        folders.add(place.of(Facet::Folder), misses);
        hosts.add(place.of(Facet::Host), misses);
    }
    by_parameter.add_to(parameters);
    names.agents.iter().zip(&by_agent).for_each(|(name, misses)| agents.add(name, misses));
    sums.loads = Loads::of_sites(&names.sites, loads);
    sums.trials = trials.into_iter().map(|trial| trial.finish(names)).collect();
    post.send_value(Stage::Finish, 0, &Label::Sums(stream), &sums)
}

/// The user's own rows of one task, as its [`Recorder`](super::Recorder) sent them.
pub struct Source<'a> {
    task: u64,
    opened: u64,
    post: &'a dyn Post,
}

impl Source<'_> {
    pub fn next_rows(&mut self) -> Result<Vec<u8>, PostError> {
        self.opened += 1;
        self.post.open_bytes(&Label::Rows(self.task, self.opened - 1))
    }
}

/// Gives `take` the cause of each line, some at a time, with the source of the rows that those lines
/// came from. A request that did not reach the origin has none.
pub fn causes_of_rows(
    post: &dyn Post,
    mut take: impl FnMut(&[Option<Cause>], &mut Source<'_>) -> Result<(), PostError>,
) -> Result<(), PostError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let fit: Fit = post.open_value(&Label::Fit)?;
    let mut source = Source { task: 0, opened: 0, post };
    for stream in streams_with_headers(&labels) {
        if stream.task != source.task {
            source = Source { task: stream.task, opened: 0, post };
        }
        let header: Header = post.open_value(&Label::Header(stream))?;
        let mut judge = Judge::new(&fit, &header)?;
        for_each_chunk(stream, &header, post, |chunk| {
            judge.reserve(chunk, 0, 0, post)?;
            judge.begin_chunk(chunk);
            let cause_of = |visit| {
                judge
                    .judge(visit, chunk.block.target_of(visit))
                    .map_or_else(|cause| cause, |line| line.cause)
            };
            take(&chunk.visits.iter().map(cause_of).collect::<Vec<_>>(), &mut source)
        })?;
    }
    Ok(())
}
