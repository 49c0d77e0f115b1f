fn main() -> std::process::ExitCode {
    footprint::cli::scheduler()
}
