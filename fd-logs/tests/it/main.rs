//! Logs as they are really written, saved and damaged, and the settings that select and route them.

mod columns;
mod compression;
mod damage;
mod http;
mod layouts;
mod objects;
mod routing;
mod settings;
mod sharing;
mod storelog;
mod support;
mod tables;
mod traces;
mod unused;
mod vendors;
