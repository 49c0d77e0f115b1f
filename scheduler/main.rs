fn main() -> std::process::ExitCode {
    footprint::scheduler()
}
