//! From requests to answers. Each folder uses only those that come before it here.
//!
//! | Folder | Its job |
//! |---|---|
//! | [`base`] | Numbers, hashes, text and threads |
//! | [`traffic`] | Requests and bytes, a log's covered time, and its warm part |
//! | [`descriptor`] | Footprint descriptors, their text and their arithmetic |
//! | [`trace`] | Requests, and the object pass that turns them into uses of objects |
//! | [`cache`] | Cache models, simulated one use at a time |
//! | [`tables`] | The sums that a replay leaves and a run stores |
//! | [`replay`] | One class's uses through the LRU stack and the simulations, into those tables |
//! | [`curve`] | From the tables to a miss curve, and from curves to an answer |
//! | [`estimate`] | The miss curve of classes that share a cache |
//! | [`post`] | The parcels between the stages of a job |
//! | [`plan`] | The cheapest sizes for edges and a parent |
//! | [`explain`] | Why a real cache misses, and what each cure would save |
//! | [`calibrate`] | The model that explains a real cache's log |
//!
//! Nothing here does I/O or knows Arrow, so it builds and tests in seconds.

pub mod base;
pub mod cache;
pub mod calibrate;
pub mod curve;
pub mod descriptor;
pub mod estimate;
pub mod explain;
pub mod plan;
pub mod post;
pub mod replay;
pub mod tables;
pub mod trace;
pub mod traffic;

pub use base::{BadFactor, Factor, Percent, Target, Threads, TooLarge, text};
pub use descriptor::{Descriptor, GapRule, Header, MISS_SUFFIX, Row, Scale, ScaleError, Share};
