mod launch;

fn main() -> std::process::ExitCode {
    launch::launch("footprint-scheduler")
}
