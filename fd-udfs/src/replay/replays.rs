//! Streams a task's sorted requests through a replay for each of its servers.

use datafusion::error::Result;
use fd_core::plan::Recorder;
use fd_core::replay::{MAX_BATCH_LEN, Options, Replay};
use fd_core::trace::{Provenance, ReplayError, Request, Server};
use fd_run::kept::{EarlierNight, NightId};

use super::cardinality::CardinalityEstimate;
use super::classes::{ByClass, Classes, Replayed, in_class};
use super::keep::{File, Keeper};
use super::packed::{Notice, Packed};
use super::spilled_ties::{Arrival, for_each_batch};
use crate::error::failure;
use crate::step::Task;

/// What a step does with its replays.
pub(super) trait Replays {
    type Each: HasReplay;
    /// The function that errors name.
    const FUNCTION: &str;

    /// This follows each push of requests.
    fn after_push(&mut self, _each: &mut Self::Each, _task: &Task) -> Result<()> {
        Ok(())
    }

    fn finish(
        &mut self,
        server: Server,
        each: Self::Each,
        provenance: Provenance,
        task: &Task,
    ) -> Result<()>;

    /// Sends a file that the run is to keep on its way to the submitter.
    fn keep(&mut self, file: File, task: &Task) -> Result<()>;
}

/// A server's replay, with whatever else a step keeps for it.
pub(super) trait HasReplay: Replayed {
    fn start(server: &Server, options: &Options, provenance: Provenance) -> Self;

    fn replay(&mut self) -> &mut Replay;
}

struct UnderWay<E> {
    each: E,
    keeper: Option<Keeper>,
}

impl<E: Replayed> Replayed for UnderWay<E> {
    fn memory_with(&self, more: usize) -> usize {
        self.each.memory_with(more) + self.keeper.as_ref().map_or(0, Keeper::memory)
    }
}

/// Gives the number of rows that it took.
pub(super) fn replay_all<R: Replays>(
    replays: &mut R,
    options: &Options,
    cardinality: &CardinalityEstimate,
    warm_from: Option<&NightId>,
    task: &mut Task,
) -> Result<u64> {
    let earlier =
        warm_from.map(|night| night.open(&task.host.storage)).transpose().map_err(failure)?;
    let mut classes = Classes::new(R::FUNCTION, task, options, cardinality);
    let mut received = 0;
    let mut requests = Vec::new();
    for_each_batch(task, |batch, arrival, task| {
        let packed = Packed::of(batch)?;
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = packed.first_class(start..batch.num_rows().min(start + MAX_BATCH_LEN));
            finish(replays, classes.move_to(packed.group(start))?, task)?;
            let mut is_new = false;
            let server = classes.of_rows(&packed, rows.clone(), |server, provenance| {
                is_new = true;
                UnderWay {
                    each: R::Each::start(server, options, provenance),
                    keeper: options
                        .keeps_requests
                        .then(|| Keeper::new(server, provenance, options, task.host.memory)),
                }
            })?;
            if let Some(earlier) = earlier.as_ref().filter(|_| is_new) {
                warm(&mut classes, &server, earlier, task)?;
            }
            let UnderWay { each, keeper } = classes.reserve(&server, rows.len())?;
            if let Some(keeper) = keeper {
                for file in keeper.take(batch, rows.clone())? {
                    replays.keep(file, task)?;
                }
            }
            packed.requests(rows.clone(), &mut requests);
            push(each.replay(), packed.notices(rows.clone()), &mut requests, arrival)
                .map_err(|error| in_class(&server.class, error))?;
            replays.after_push(each, task)?;
            // What was pushed may oblige it to more, such as caches of further sizes.
            classes.reserve(&server, 0)?;
            received += rows.len() as u64;
            start = rows.end;
        }
        Ok(())
    })?;
    finish(replays, classes.take_all(), task)?;
    Ok(received)
}

fn warm<E: HasReplay>(
    classes: &mut Classes<UnderWay<E>>,
    server: &Server,
    earlier: &EarlierNight,
    task: &Task,
) -> Result<()> {
    for file in earlier.last_uses(server) {
        task.check_wanted()?;
        let (objects, growths) = file.map_err(failure)?;
        let replay = classes.reserve(server, objects.len())?.each.replay();
        replay.warm(&objects).map_err(|error| in_class(&server.class, error))?;
        if let Some(growths) = growths {
            replay.finish_warming(&growths);
        }
    }
    Ok(())
}

fn push(
    replay: &mut Replay,
    notices: impl Iterator<Item = Notice>,
    requests: &mut [Request],
    arrival: Arrival,
) -> Result<(), ReplayError> {
    for notice in notices {
        match notice {
            Notice::Total(total) => replay.push_total(&total)?,
            Notice::ClassStart { time_ms } => replay.begin_class_at(time_ms),
        }
    }
    match arrival {
        Arrival::InAnyOrder => replay.push(requests),
        Arrival::Ranked(ties) => {
            requests.iter_mut().for_each(|request| request.ties = ties);
            replay.push_ranked(requests)
        }
    }
}

fn finish<R: Replays>(
    replays: &mut R,
    done: ByClass<UnderWay<R::Each>>,
    task: &Task,
) -> Result<()> {
    for (server, (UnderWay { mut each, keeper }, provenance)) in done {
        if let Some(keeper) = keeper {
            let state =
                each.replay().take_state().map_err(|error| in_class(&server.class, error))?;
            keeper.finish(&state, |file| replays.keep(file, task))?;
        }
        replays.finish(server, each, provenance, task)?;
    }
    Ok(())
}

impl Replayed for Replay {
    fn memory_with(&self, more: usize) -> usize {
        self.memory_with(more)
    }
}

impl HasReplay for Replay {
    fn start(_: &Server, options: &Options, provenance: Provenance) -> Self {
        Self::new(options, provenance.weight())
    }

    fn replay(&mut self) -> &mut Replay {
        self
    }
}

impl Replayed for Recorder {
    fn memory_with(&self, more: usize) -> usize {
        self.memory_with(more)
    }
}

impl HasReplay for Recorder {
    fn start(server: &Server, options: &Options, provenance: Provenance) -> Self {
        Self::new(server.clone(), options, provenance)
    }

    fn replay(&mut self) -> &mut Replay {
        self.replay()
    }
}
