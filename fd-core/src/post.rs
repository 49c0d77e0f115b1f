//! The parcels by which the stages of a job hand their work on, wherever each of them runs.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a stage keeps in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Holding {
    #[error("the sums of an edge's shards")]
    Sums,
    #[error("the requests that are searched")]
    Sample,
    /// Only these get fewer with more shards.
    #[error("the objects of one cache")]
    Objects,
    #[error("the URLs that share one path")]
    Keys,
    #[error("the sums by site, host and folder")]
    Names,
}

impl Holding {
    /// Which of the two to blame, where they take so many bytes.
    pub(crate) fn larger(of_keys: usize, of_names: usize) -> Self {
        if of_keys > of_names { Self::Keys } else { Self::Names }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PostError {
    #[error("{what} need {bytes} bytes of memory")]
    NoMemory { what: Holding, bytes: usize },
    #[error("a part of the job was damaged on its way between two tasks")]
    DamagedParcel,
    /// The post has failed, and knows why.
    #[error("the job was stopped")]
    Stopped,
}

impl From<postcard::Error> for PostError {
    fn from(_: postcard::Error) -> Self {
        Self::DamagedParcel
    }
}

/// A stage runs once in each slot that has a parcel for it, after all of those have come.
pub trait Post: Sync {
    fn slots(&self) -> usize;

    /// No two parcels for one stage and slot have the same label.
    fn send(&self, stage: u8, slot: usize, label: &[u8], content: &[u8]) -> Result<(), PostError>;

    /// The labels of the parcels that have come for this stage and slot.
    fn labels(&self) -> Vec<Vec<u8>>;

    fn open(&self, label: &[u8]) -> Result<Vec<u8>, PostError>;

    /// Asks to hold so many bytes in all, and returns whether it may.
    fn reserve(&self, bytes: usize) -> bool;

    /// The memory that is each slot's fair share, where so many of them have work.
    fn share_of_memory(&self, busy_slots: usize) -> usize;

    /// Fails if nobody is waiting for the job any more.
    fn check_wanted(&self) -> Result<(), PostError>;
}

impl dyn Post + '_ {
    pub(crate) fn send_bytes(
        &self,
        stage: impl Into<u8>,
        slot: usize,
        label: &impl Serialize,
        content: &[u8],
    ) -> Result<(), PostError> {
        self.send(stage.into(), slot, &postcard::to_stdvec(label)?, content)
    }

    pub(crate) fn send_value(
        &self,
        stage: impl Into<u8>,
        slot: usize,
        label: &impl Serialize,
        value: &impl Serialize,
    ) -> Result<(), PostError> {
        self.send_bytes(stage, slot, label, &postcard::to_stdvec(value)?)
    }

    pub(crate) fn broadcast(
        &self,
        stage: impl Into<u8> + Copy,
        label: &impl Serialize,
        value: &impl Serialize,
    ) -> Result<(), PostError> {
        let content = postcard::to_stdvec(value)?;
        (0..self.slots()).try_for_each(|slot| self.send_bytes(stage, slot, label, &content))
    }

    /// Parcels are opened in the order of their labels, so that no result depends on which came first.
    pub(crate) fn sorted_labels<L: DeserializeOwned + Ord>(&self) -> Result<Vec<L>, PostError> {
        let labels = self.labels();
        let mut labels = labels
            .iter()
            .map(|label| postcard::from_bytes(label))
            .collect::<Result<Vec<_>, _>>()?;
        labels.sort_unstable();
        Ok(labels)
    }

    pub(crate) fn open_bytes(&self, label: &impl Serialize) -> Result<Vec<u8>, PostError> {
        self.open(&postcard::to_stdvec(label)?)
    }

    pub(crate) fn open_value<T: DeserializeOwned>(
        &self,
        label: &impl Serialize,
    ) -> Result<T, PostError> {
        Ok(postcard::from_bytes(&self.open_bytes(label)?)?)
    }

    pub(crate) fn reserve_for(&self, what: Holding, bytes: usize) -> Result<(), PostError> {
        if self.reserve(bytes) { Ok(()) } else { Err(PostError::NoMemory { what, bytes }) }
    }
}
