//! Footprint as a library, and its three programs.
//!
//! A [`Session`] runs jobs, in this process or on a cluster. It never prints, exits or takes signals;
//! [`cli`] does those, and turns flags into the session's typed arguments.
//!
//! ```no_run
//! use fd_core::curve::Fleet;
//! use fd_run::RunSpec;
//! use fd_settings::Settings;
//! use footprint::{ComputeOptions, Session, SessionSettings};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let spec = RunSpec::from_pairs([("input", "logs"), ("split-by", "site")])?;
//! let session = Session::start("example", &SessionSettings::default(), Box::new(|_| {})).await?;
//! let computed = session.compute(&spec, &ComputeOptions::new("run".parse()?)).await?;
//! for class in computed.run.curves()?.classes {
//!     let answer = Fleet::of_one(&class.by_cache[0]).at(1 << 30);
//!     println!("{}: {}", class.class.name, answer.hit_ratio());
//! }
//! # Ok(())
//! # }
//! ```

pub mod cli;
mod session;

pub use session::*;
