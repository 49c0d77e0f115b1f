//! Makes a plan or an explanation in one thread, with its parcels in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fd_core::explain::{self, ExplainError, ExplainSpec, Line, Output, Overview};
use fd_core::plan::{Census, Plan, PlanError, PlanSpec, Recorder, Stage};
use fd_core::post::{Post, PostError};
use fd_core::replay::Options;
use fd_core::trace::{Provenance, Request, Server, TIME_BITS};

#[derive(Clone, Copy)]
pub struct Room {
    pub slots: usize,
    /// With none, each cache is replayed in a wave of its own.
    pub share: usize,
}

impl Room {
    pub const AMPLE: Self = Self { slots: 1, share: usize::MAX };
}

type Parcels = BTreeMap<Vec<u8>, Vec<u8>>;

struct InMemory<'a> {
    room: Room,
    sent: &'a Mutex<BTreeMap<(u8, usize), Parcels>>,
    received: Parcels,
}

impl Post for InMemory<'_> {
    fn slots(&self) -> usize {
        self.room.slots
    }

    fn send(&self, stage: u8, slot: usize, label: &[u8], content: &[u8]) -> Result<(), PostError> {
        let mut sent = self.sent.lock().unwrap();
        assert!(
            sent.entry((stage, slot)).or_default().insert(label.into(), content.into()).is_none()
        );
        Ok(())
    }

    fn labels(&self) -> Vec<Vec<u8>> {
        self.received.keys().rev().cloned().collect()
    }

    fn open(&self, label: &[u8]) -> Result<Vec<u8>, PostError> {
        Ok(self.received[label].clone())
    }

    fn reserve(&self, _: usize) -> bool {
        true
    }

    fn share_of_memory(&self, _: usize) -> usize {
        self.room.share
    }

    fn check_wanted(&self) -> Result<(), PostError> {
        Ok(())
    }
}

/// Each request comes with the number of its edge, and they are in time order.
pub fn plan_in(
    room: Room,
    mut options: Options,
    spec: &PlanSpec,
    requests: &[(usize, Request)],
) -> Result<Plan, PlanError> {
    spec.fit(&mut options);
    let sent = Mutex::default();
    let post_of = |received| InMemory { room, sent: &sent, received };
    let mut by_server: BTreeMap<Server, Vec<Request>> = BTreeMap::new();
    for (edge, request) in requests {
        let server = Server { class: edge.to_string(), shard: options.shards.of(request.id) };
        by_server.entry(server).or_default().push(*request);
    }
    for (server, mut requests) in by_server {
        let post = post_of(Parcels::new());
        let mut census = Census::default();
        let mut recorder = Recorder::new(server, &options, Provenance::default());
        recorder.replay().push(&mut requests)?;
        recorder.finish(&mut census, &post)?;
        census.send(&post)?;
    }
    loop {
        let ((stage, _), received) = sent.lock().unwrap().pop_first().unwrap();
        let post = post_of(received);
        if let Some(finished) = Stage::ALL[usize::from(stage)].run(&options, spec, &post)? {
            return Ok(finished.plan);
        }
    }
}

/// The lines may be in any order.
pub fn explain_in(
    slots: usize,
    spec: &ExplainSpec,
    lines: &[Line<'_>],
) -> Result<Output, ExplainError> {
    let sent = Mutex::default();
    let post_of =
        |received| InMemory { room: Room { slots, ..Room::AMPLE }, sent: &sent, received };
    let mut overview = Overview::default();
    let mut by_slot = vec![Vec::new(); slots];
    for line in lines {
        overview.note(line.time_ms);
        let mut packed = Vec::new();
        line.pack(&mut packed);
        by_slot[(line.key() >> TIME_BITS) as usize % slots].push((line.key(), packed));
    }
    for (slot, mut rows) in by_slot.into_iter().enumerate() {
        rows.push((0, overview.pack(slot)?));
        rows.sort_unstable();
        let post = post_of(Parcels::new());
        let mut recorder = explain::Recorder::new(spec);
        rows.iter().try_for_each(|(key, packed)| recorder.push(*key, packed, &post))?;
        recorder.finish(&post)?;
    }
    loop {
        let ((stage, _), received) = sent.lock().unwrap().pop_first().unwrap();
        if let Some(output) =
            explain::Stage::ALL[usize::from(stage)].run(spec, &post_of(received))?
        {
            return Ok(output);
        }
    }
}
