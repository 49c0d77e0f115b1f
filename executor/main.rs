fn main() -> std::process::ExitCode {
    footprint::executor()
}
