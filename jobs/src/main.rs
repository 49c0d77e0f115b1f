fn main() -> std::process::ExitCode {
    footprint::command()
}
