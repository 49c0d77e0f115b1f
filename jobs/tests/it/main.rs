//! The programs as users run them. Tests that need a server are ignored; `scripts/server-tests` runs those.

mod bad_input;
mod browser;
mod cache_servers;
mod chaos;
mod chart;
mod cluster;
mod commit;
mod compute;
mod conformance;
mod damaged_runs;
mod formats;
mod library;
mod log_cases;
mod plan;
mod released;
mod s3;
mod security;
mod settings;
mod sizing;
mod sql;
mod sql_cases;
mod store_faults;
mod support;
mod tools;
