//! Requests and bytes, and the time in which they flow.
//!
//! A log's [`Coverage`] is its time less its gaps. Its [`Clock`] cuts that time into periods and says
//! where the warm part, a [`Window`], begins. A [`Series`] is traffic in a window's periods, from
//! which the origin's peak and 95th percentile are read. `size`, `plan` and `mix` all use these.

mod amount;
mod clock;
mod coverage;
mod devices;
mod gaps;
mod overlap;
pub(crate) mod periods;
mod series;
mod window;

pub use amount::{Metric, Traffic};
pub use clock::Clock;
pub use coverage::Coverage;
pub use devices::DeviceUse;
pub use gaps::Activity;
pub use overlap::Timetable;
pub use periods::{Classes, DAY_SECONDS, TRAFFIC_PERIOD_SECONDS};
pub use series::{Moment, Series};
pub use window::{MIN_WARM_SHARE, NEARLY_A_DAY, Warming, Window};
