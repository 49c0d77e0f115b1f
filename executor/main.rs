// It is no module of the library, so that this program links nothing else.
#[path = "../jobs/src/launch.rs"]
mod launch;

fn main() -> std::process::ExitCode {
    launch::launch("footprint-executor")
}
