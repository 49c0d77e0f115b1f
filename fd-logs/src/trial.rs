//! Tries one way of naming the objects against another, on the first requests of each file.

use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

/// Fewer requests than this prove nothing.
const MIN_REQUESTS: u64 = 20;
/// Enough for popular objects to repeat many times.
const MAX_REQUESTS_OF_A_FILE: u64 = 20_000;

/// What would be wrong with the naming in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fault {
    /// A guess makes nearly every request a new object. That stops the job.
    Splits,
    /// A guess makes one object of many. That stops the job.
    Merges,
    /// The query makes nearly every request a new object, which may well be true.
    UniqueQueries,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    fault: Fault,
    /// What the messages call the two namings, and what they advise.
    in_use: String,
    other: String,
    remedy: String,
    requests: u64,
    objects: u64,
    other_objects: u64,
    /// The requests whose guessed host is an IP address, as a client's often is.
    addresses: u64,
}

/// A trial that is under way in one file.
#[derive(Clone)]
pub(crate) struct Rivals {
    pub(crate) trial: Trial,
    seen: HashSet<u64>,
    other_seen: HashSet<u64>,
}

impl Rivals {
    pub(crate) fn new(fault: Fault, in_use: &str, other: &str, remedy: &str) -> Self {
        let trial = Trial {
            fault,
            in_use: in_use.into(),
            other: other.into(),
            remedy: remedy.into(),
            requests: 0,
            objects: 0,
            other_objects: 0,
            addresses: 0,
        };
        Self { trial, seen: HashSet::default(), other_seen: HashSet::default() }
    }

    #[inline]
    pub(crate) fn wants_more(&self) -> bool {
        self.trial.requests < MAX_REQUESTS_OF_A_FILE
    }

    pub(crate) fn note_address(&mut self) {
        self.trial.addresses += 1;
    }

    /// Takes a request's two names. It fails as soon as one file settles the matter.
    pub(crate) fn add(&mut self, id: u64, other: impl Hash) -> Result<(), String> {
        self.trial.requests += 1;
        self.trial.objects += u64::from(self.seen.insert(id));
        self.trial.other_objects +=
            u64::from(self.other_seen.insert(FixedState::default().hash_one(other)));
        if self.wants_more() {
            return Ok(());
        }
        self.seen = HashSet::default();
        self.other_seen = HashSet::default();
        self.trial.check()
    }
}

impl Trial {
    /// Adds it to the trial of the same two namings in other files.
    pub(crate) fn add_to(self, trials: &mut Vec<Self>) {
        let is_same = |sum: &&mut Self| {
            (sum.fault, &sum.in_use, &sum.other) == (self.fault, &self.in_use, &self.other)
        };
        let Some(sum) = trials.iter_mut().find(is_same) else { return trials.push(self) };
        sum.requests += self.requests;
        sum.objects += self.objects;
        sum.other_objects += self.other_objects;
        sum.addresses += self.addresses;
    }

    /// Fails if a guess is likely to be wrong.
    pub(crate) fn check(&self) -> Result<(), String> {
        match self.fault {
            Fault::Splits | Fault::Merges => self.finding().map_or(Ok(()), Err),
            Fault::UniqueQueries => Ok(()),
        }
    }

    /// What to tell the user, if it has found its fault.
    pub(crate) fn finding(&self) -> Option<String> {
        let Self { fault, in_use, other, remedy, requests, objects, other_objects, addresses } =
            self;
        let share = |count: &u64| *count as f64 / *requests as f64;
        let lost_repeats = share(objects) - share(other_objects);
        let is_nearly_all_new = share(objects) >= 0.7 && lost_repeats >= 0.2;
        let is_found = match fault {
            Fault::Splits => is_nearly_all_new || (share(addresses) >= 0.5 && lost_repeats >= 0.1),
            Fault::Merges => *other_objects >= 2 * objects + 5,
            Fault::UniqueQueries => is_nearly_all_new,
        };
        (is_found && *requests >= MIN_REQUESTS).then(|| {
            format!("{in_use} finds {objects} objects in {requests} requests, where {other} finds {other_objects}. {remedy}")
        })
    }
}
