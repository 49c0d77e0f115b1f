//! Executors that go away, and what that does to their jobs.

use std::time::Duration;

use itertools::Itertools;

use super::state::{RegisteredExecutor, Registry, Scheduler};
use crate::wire::{Departure, Loss, State, Work};

/// No poll is on its way for this long.
const DEPARTURE_KEPT: Duration = Duration::from_secs(3600);

impl Scheduler {
    pub(super) async fn drop_silent_executors(&self, registry: &mut Registry) {
        let silent: Vec<_> = registry
            .executors
            .extract_if(.., |_, executor| executor.last_poll.elapsed() > self.executor_timeout)
            .collect();
        for (id, executor) in silent {
            tracing::warn!(
                executor = id,
                address = executor.description.address,
                "an executor was lost"
            );
            self.lose(registry, &executor, Departure::WentSilent).await;
        }
        registry.departed.retain(|_, left| left.elapsed() < DEPARTURE_KEPT);
    }

    /// Has the executor's work done again, unless that work seems to be what ends executors.
    /// One that was stopped counts too, since an eviction is a signal like any other.
    pub(super) async fn lose(
        &self,
        registry: &mut Registry,
        executor: &RegisteredExecutor,
        departure: Departure,
    ) {
        let id = &executor.description.id;
        for job in registry.jobs.values_mut().filter(|job| job.needs_its_files()) {
            if !job.executors.remove(id) {
                continue;
            }
            let own = executor.tasks.iter().filter(|(task, _)| task.job == job.id);
            let tasks =
                own.map(|(task, partition)| Work { stage: task.stage, partition: *partition });
            let address = executor.description.address.clone();
            job.losses.push(Loss { address, departure, tasks: tasks.sorted().dedup().collect() });
            if let Some(cause) = too_many(&job.losses, self.max_lost_executors) {
                self.stop(job, State::Failed(cause)).await;
            }
        }
        self.ballista.remove_executor(id, &format!("{departure:?}")).await;
    }
}

/// Why the job must fail, if one of its tasks has lost so many executors.
fn too_many(losses: &[Loss], limit: usize) -> Option<String> {
    let lost_to =
        |work: &Work| losses.iter().filter(|loss| loss.tasks.contains(work)).collect_vec();
    let work = losses.last()?.tasks.iter().find(|work| lost_to(work).len() >= limit)?;
    Some(format!(
        "{limit} executors were lost while they ran {work} (--max-lost-executors): {}. That task may \
         need more memory or scratch space than they have. A kill for memory leaves an executor \
         silent; an eviction stops it, but so do a drain and scaling down. `kubectl describe pod` \
         tells which",
        lost_to(work).iter().join(", ")
    ))
}
