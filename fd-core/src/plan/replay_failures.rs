//! The stage that replays the best design once more, and tries each [loss](super::losses) on a copy of it.
//!
//! A lost site's clients go straight to the next tier. A lost server's objects go to the site's other
//! servers, which lack them, and an empty server stands for that.

use foldhash::HashMap;
use rayon::prelude::*;

use super::arrivals::Arrivals;
use super::design::Site;
use super::error::PlanError;
use super::fetched::Meter;
use super::finalists::Finalists;
use super::lines::Line;
use super::losses::{Loss, Losses};
use super::merge::{Merge, Sent, sent_by_shard};
use super::parent_cache::{ParentBatch, ParentCache};
use super::passed::Passed;
use super::servers::{Ids, Layout, Outcomes, ReplayScope, Servers};
use super::spec::PlanSpec;
use super::stage::{Label, Stage};
use super::waves::{Wave, in_waves};
use crate::cache::Served;
use crate::post::Post;
use crate::replay::Options;
use crate::trace::{ObjectNumber, ReplayError, Use};

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    if !labels.contains(&Label::Losses) {
        return Ok(());
    }
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let losses: Losses = post.open_value(&Label::Losses)?;
    let sent = sent_by_shard(&labels, &finalists.names);
    let Some(first) = sent.first() else { return Ok(()) };
    let mut origin_bytes = vec![0; losses.losses.len()];
    for of_shard in sent.chunk_by(|a, b| a.server.shard == b.server.shard) {
        let shard = of_shard[0].server.shard;
        let replay =
            LossReplay { options, spec, finalists: &finalists, losses: &losses, shard, post };
        let fair_share = post.share_of_memory(options.shards.count() as usize);
        let not_begun = |_: &usize| None;
        in_waves((0..origin_bytes.len()).collect(), fair_share, not_begun, |wave, _| {
            replay.replay_wave(of_shard, wave, &mut origin_bytes)
        })?;
    }
    Ok(post.send_value(
        Stage::Finish,
        0,
        &Label::AfterLosses(first.server.clone()),
        &origin_bytes,
    )?)
}

struct LossReplay<'a> {
    options: &'a Options,
    spec: &'a PlanSpec,
    finalists: &'a Finalists,
    losses: &'a Losses,
    shard: u64,
    post: &'a dyn Post,
}

/// The design in the period after one loss.
struct AfterLoss {
    loss: Loss,
    parent: Option<ParentCache>,
    /// This is what the edges have fetched, if there is no parent.
    from_edges: u64,
    /// The edges' sizes, of which a lost site's is 0.
    sizes: Vec<u64>,
    replacement: Option<Replacement>,
}

/// The empty server that takes a lost one's objects, which it numbers anew.
struct Replacement {
    servers: Servers,
    numbers: HashMap<u64, u32>,
    ids: Vec<u64>,
}

impl LossReplay<'_> {
    /// The wave has the index of each loss, with the design after it while that lasts.
    fn replay_wave(
        &self,
        sent: &[Sent],
        wave: &mut Wave<usize, Option<AfterLoss>>,
        origin_bytes: &mut [u64],
    ) -> Result<(), PlanError> {
        let Self { options, spec, finalists, losses, shard, post } = *self;
        let weights = options.weights(finalists.provenance.weight());
        let mut arrivals = Arrivals::new(Merge::new(sent, post)?, spec, weights);
        let mut parent =
            ParentCache::new(finalists, losses.design, shard, (options, spec), Servers::new);
        let sizes = &finalists.designs[losses.design].edges;
        let period_ms = |index: usize| finalists.warm.period_ms(losses.losses[index].start);
        // The caches that were put off to this wave come in any order.
        wave.caches.sort_by_key(|(index, _)| *index);
        let mut ids = Ids::new(spec);
        let (mut passed, mut lines) = (Vec::new(), Vec::new());
        while !wave.caches.is_empty() {
            lines.clear();
            arrivals.read(&mut passed, |line| lines.push(*line))?;
            arrivals.note_ids(&mut ids);
            let objects = arrivals.objects.object_bound();
            let mut done = 0;
            // Each turn serves the lines up to the next time at which the period after a loss begins or ends.
            while let Some(now_ms) =
                passed.get(done).map(|line| line.time_ms).or(passed.is_empty().then_some(u64::MAX))
            {
                for (index, after_loss) in
                    wave.caches.extract_if(.., |(index, _)| period_ms(*index).end <= now_ms)
                {
                    origin_bytes[index] += after_loss.map_or(0, AfterLoss::origin_bytes);
                }
                let Some((next, _)) = wave.caches.first() else { break };
                let period = period_ms(*next);
                let until_ms = if period.contains(&now_ms) { period.end } else { period.start };
                let end = done + passed[done..].partition_point(|line| line.time_ms < until_ms);

                let of_parent =
                    parent.as_ref().map_or(0, |parent| parent.memory_with(objects, passed.len()));
                let fixed = arrivals.memory_with(passed.len())
                    + ids.memory_with(0)
                    + size_of_val(&lines[..])
                    + of_parent;
                let is_due = |index: &usize| period_ms(*index).contains(&now_ms);
                let memory_of = |after_loss: &AfterLoss| {
                    after_loss.replacement.as_ref().map_or(0, Replacement::memory)
                };
                wave.fit_some(
                    fixed,
                    is_due,
                    |after_loss| of_parent + after_loss.as_ref().map_or(0, memory_of),
                    post,
                )?;

                let batch = ParentBatch {
                    lines: &passed[done..end],
                    edge_model: &spec.edge,
                    objects,
                    ids: ids.by_object(),
                };
                let due = wave.caches.partition_point(|(index, _)| is_due(index));
                wave.caches[..due].par_iter_mut().try_for_each(|(index, after_loss)| {
                    let after_loss = after_loss
                        .get_or_insert_with(|| self.lose(losses.losses[*index], parent.as_ref()));
                    after_loss.serve(batch, &lines[done..end], losses)
                })?;
                parent
                    .as_mut()
                    .map(|parent| parent.serve(batch, losses.design, sizes))
                    .transpose()?;
                done = end;
            }
        }
        Ok(())
    }

    fn lose(&self, loss: Loss, parent: Option<&ParentCache>) -> AfterLoss {
        let design = &self.finalists.designs[self.losses.design];
        let mut sizes = design.edges.clone();
        if loss.server.is_none() {
            sizes[loss.edge] = 0;
        }
        let layout = loss.server.and_then(|_| {
            Layout::of(design, Site::Edge(loss.edge), self.spec, self.options.shards)
        });
        let replacement = layout.map(|layout| Replacement {
            servers: Servers::new(
                &layout,
                ReplayScope::of(self.shard, self.options, self.finalists.warm),
            ),
            numbers: HashMap::default(),
            ids: Vec::new(),
        });
        let mut parent = parent.cloned();
        parent.iter_mut().for_each(|parent| parent.meter = Meter::new(self.finalists.warm, false));
        AfterLoss { loss, parent, from_edges: 0, sizes, replacement }
    }
}

impl AfterLoss {
    /// `lines` are the batch's, as their edges know them.
    fn serve(
        &mut self,
        batch: ParentBatch<'_>,
        lines: &[Line],
        losses: &Losses,
    ) -> Result<(), ReplayError> {
        let Loss { edge, server, .. } = self.loss;
        let is_lost = |index: &usize| {
            usize::from(batch.lines[*index].arrival.edge) == edge
                && server.is_none_or(|server| {
                    losses.servers[edge].of(lines[*index].request.id) == server
                })
        };
        let lost: Vec<_> = (0..lines.len()).filter(is_lost).collect();
        let verdicts = match &mut self.replacement {
            Some(replacement) => replacement.serve(lost.iter().map(|index| &lines[*index]))?,
            None => vec![Served::Bypassed; lost.len()],
        };
        let mut changed = batch.lines.to_vec();
        for (index, served) in lost.into_iter().zip(verdicts) {
            changed[index].set_served_in(losses.design, served);
        }
        if let Some(parent) = &mut self.parent {
            return parent.serve(
                ParentBatch { lines: &changed, ..batch },
                losses.design,
                &self.sizes,
            );
        }
        let fetched = |line: &Passed| {
            let size = self.sizes[usize::from(line.arrival.edge)];
            line.at_edge(line.served_in(losses.design), batch.edge_model, size).fetched().bytes
        };
        self.from_edges += changed.iter().map(fetched).sum::<u64>();
        Ok(())
    }

    fn origin_bytes(self) -> u64 {
        self.parent.map_or(self.from_edges, |parent| parent.meter.finish().by_period.total().bytes)
    }
}

impl Replacement {
    fn serve<'a>(
        &mut self,
        lines: impl Iterator<Item = &'a Line>,
    ) -> Result<Vec<Served>, ReplayError> {
        let mut uses = Vec::new();
        for line in lines {
            let number = *self.numbers.entry(line.request.id).or_insert_with(|| {
                self.ids.push(line.request.id);
                self.ids.len() as u32 - 1
            });
            uses.push(Use { object: ObjectNumber(number), ..line.at_edge() });
        }
        let mut outcomes = Outcomes::default();
        self.servers.serve(&uses, self.ids.len(), &self.ids, &mut outcomes)?;
        Ok(outcomes.served)
    }

    fn memory(&self) -> usize {
        self.servers.memory_with(self.ids.len(), 0)
            + 2 * self.ids.capacity() * size_of::<(u64, u64)>()
    }
}
