//! How a guessed column fared against another choice.

use serde::{Deserialize, Serialize};

/// Fewer requests than this prove nothing.
const MIN_REQUESTS: u64 = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// As `--columns` would say it.
    pub(crate) guess: String,
    pub(crate) other: String,
    pub(crate) remedy: String,
    pub(crate) requests: u64,
    /// How many objects the guess found in those.
    pub(crate) objects: u64,
    pub(crate) other_objects: u64,
    /// The requests whose guessed host is an IP address, as a client's often is.
    pub(crate) addresses: u64,
}

impl Trial {
    /// Adds it to the trial of the same two choices in other files.
    pub(crate) fn add_to(self, trials: &mut Vec<Self>) {
        let is_same = |sum: &&mut Self| sum.guess == self.guess && sum.other == self.other;
        let Some(sum) = trials.iter_mut().find(is_same) else { return trials.push(self) };
        sum.requests += self.requests;
        sum.objects += self.objects;
        sum.other_objects += self.other_objects;
        sum.addresses += self.addresses;
    }

    /// Fails if the guess is likely to be wrong.
    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { guess, other, remedy, requests, objects, other_objects, addresses } = self;
        let share = |count: &u64| *count as f64 / *requests as f64;
        let lost_repeats = share(objects) - share(other_objects);
        let is_nearly_all_new = share(objects) >= 0.7 && lost_repeats >= 0.2;
        let is_by_address = share(addresses) >= 0.5 && lost_repeats >= 0.1;
        if *requests < MIN_REQUESTS || !(is_nearly_all_new || is_by_address) {
            return Ok(());
        }
        Err(format!(
            "the guess {guess} finds {objects} objects in {requests} requests, where {other} finds \
             {other_objects}. {remedy}; if the guess is right, pass --columns {guess}"
        ))
    }
}
