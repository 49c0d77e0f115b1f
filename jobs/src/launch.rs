//! A server's command only starts `footprint` under the server's name, so the engine is linked once.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// It returns only if there is no `footprint` in this program's folder to take over the process.
pub fn launch(name: &str) -> ExitCode {
    let error = match std::env::current_exe() {
        Ok(own) => Command::new(own.with_file_name("footprint"))
            .arg0(name)
            .args(std::env::args_os().skip(1))
            .exec(),
        Err(error) => error,
    };
    eprintln!("error: {name} needs the program footprint in its own folder: {error}");
    ExitCode::FAILURE
}
