//! Which losses of a site or a server are worth replaying, and the worst of those that were.
//!
//! A loss hurts most in its first period, before other caches have taken in the objects. Each one that is
//! tried takes a copy of the parent, so only the likeliest times and sites are.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::design::Site;
use super::finalists::Finalists;
use super::result::{Failure, Failures};
use super::run::Run;
use crate::trace::Shards;
use crate::traffic::Series;

/// The losses of each kind may take as long as replaying so many lines, and one in so many of the log's.
const LINES_OF_WORK: u64 = 1_000_000;
const PART_OF_THE_LOG: u64 = 4;
/// Copying so many of the parent's objects takes about as long as replaying a line.
const OBJECTS_FOR_A_LINE: u64 = 8;
/// The fewest and the most losses of each kind that are tried.
const FEWEST_LOSSES: u64 = 8;
const MOST_LOSSES: u64 = 2048;
/// Up to so many of a site's servers are tried at one time. They are alike but for the hash.
const SERVERS_TRIED: u64 = 8;
/// The origin gets all that a lost site had served, or only a small part if a parent has most of it.
const SHARES_PASSED_ON: [f64; 2] = [1.0, 0.1];

/// The loss of a server or of a whole site, at the start of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Loss {
    /// The period's first second.
    pub(super) start: u64,
    pub(super) edge: usize,
    /// The server that is lost, or `None` if the whole site is.
    pub(super) server: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Losses {
    /// The design's index among the finalists.
    pub(super) design: usize,
    /// The losses to try, in time order.
    pub(super) losses: Vec<Loss>,
    /// How many servers each edge has.
    pub(super) servers: Vec<Shards>,
}

impl Losses {
    /// The losses to try for the finalist at `index`. `origin` is what the origin gets in each
    /// period when nothing is lost.
    pub(super) fn likeliest(
        finalists: &Finalists,
        index: usize,
        shards: Shards,
        run: &Run<'_>,
        origin: &Series,
    ) -> Self {
        let design = &finalists.designs[index];
        let of_edge = |edge| {
            design.order_of(Site::Edge(edge)).map_or(shards, |order| Shards::about(order.count))
        };
        let servers = (0..design.edges.len()).map(of_edge).collect_vec();
        let periods = run.window.clock.coverage.seconds().div_ceil(run.window.clock.period_seconds);
        let to_copy = if design.parent > 0 { finalists.objects / OBJECTS_FOR_A_LINE } else { 0 };
        let work_of_one = finalists.lines.div_ceil(periods.max(1)) + to_copy + servers.len() as u64;
        let wanted = ((LINES_OF_WORK + finalists.lines / PART_OF_THE_LOG) / work_of_one)
            .clamp(FEWEST_LOSSES, MOST_LOSSES);
        let origin: foldhash::HashMap<u64, f64> = origin.bytes_by_period().collect();
        let shares = &SHARES_PASSED_ON[..if design.parent > 0 { 2 } else { 1 }];
        let each = wanted as usize / shares.len();
        // There is a list for each share and each kind of loss, which keeps only its heaviest.
        let mut heaviest = vec![[Vec::new(), Vec::new()]; shares.len()];
        for (edge, class) in
            run.measurements.classes.iter().enumerate().filter(|(edge, _)| design.edges[*edge] > 0)
        {
            let mut demand = Series::new(&run.window);
            class.add_demand_to(&mut demand);
            let count = servers[edge].count();
            for (start, sent) in demand.bytes_by_period() {
                let usual = origin.get(&start).copied().unwrap_or(0.0);
                for (share, [of_sites, of_servers]) in shares.iter().zip(&mut heaviest) {
                    let loss = |server| Loss { start, edge, server };
                    of_sites.push((usual + share * sent, loss(None)));
                    // A site's only server is the site.
                    let lost = (0..count.min(SERVERS_TRIED))
                        .map(|server| loss((count > 1).then_some(server)));
                    of_servers.extend(lost.map(|loss| (usual + share * sent / count as f64, loss)));
                }
            }
            for list in heaviest.iter_mut().flatten() {
                let by_weight =
                    |a: &(f64, Loss), b: &(f64, Loss)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
                *list = list.drain(..).k_smallest_by(each, by_weight).collect();
            }
        }
        let losses =
            heaviest.into_iter().flatten().flatten().map(|(_, loss)| loss).sorted().dedup();
        Self { design: index, losses: losses.collect(), servers }
    }

    /// `bits_per_second` has the origin's load after each loss. The edges have these names.
    pub(super) fn worst(
        &self,
        bits_per_second: &[f64],
        names: &[&String],
        failures: &mut Failures,
    ) {
        let worst = |is_of_kind: &dyn Fn(&Loss) -> bool| {
            let of_kind =
                self.losses.iter().zip(bits_per_second).filter(|(loss, _)| is_of_kind(loss));
            let (loss, load) = of_kind.rev().max_by(|a, b| a.1.total_cmp(b.1))?;
            Some(Failure {
                edge: Some(names[loss.edge].clone()),
                server: loss.server,
                start: loss.start,
                origin_peak_bits_per_second: *load,
            })
        };
        failures.site = worst(&|loss| loss.server.is_none());
        failures.server =
            worst(&|loss| loss.server.is_some() || !self.servers[loss.edge].are_several());
    }
}
