//! Settings as plain structs that know their own names, help and text form.
//!
//! A setting is declared once, as a field in [`settings!`]. Its name is then a flag, a key in a
//! settings file, a named argument in SQL and a key in a run's manifest, and all four are read by
//! [`Settings::set`]. The code that uses a setting sees only the typed field.
//!
//! ```
//! use fd_settings::{Period, Settings, settings};
//!
//! settings! {
//!     #[heading = "Counting"]
//!     pub struct Counting {
//!         /// Fill the cache for this long first
//!         #[setting(variable = "PREWARM_PERIOD")]
//!         prewarm: Period,
//!         /// The chance that a missed object enters
//!         #[setting(placeholder = "PCT")]
//!         entry_probability: u32 = 100,
//!     }
//! }
//!
//! let counting = Counting::from_pairs([("prewarm", "2h")]).unwrap();
//! assert_eq!(counting.prewarm.seconds(), 7200);
//! assert_eq!(counting.entry_probability, 100);
//! ```

mod declare;
mod field;
mod group;
mod value;

pub use field::{Arity, Field};
pub use group::{Setting, SettingError, Settings, Unused, nearest};
pub use value::{Choice, Period, Value};
