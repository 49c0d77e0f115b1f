//! A folder to run the programs in, with nothing of the environment but the path.

pub mod azure;
pub mod caches;
pub mod certificates;
pub mod chromium;
pub mod cluster;
pub mod expiring;
pub mod google;
pub mod messy;
#[expect(dead_code, reason = "the tests of fd-store use the rest")]
#[path = "../../../../fd-store/tests/it/mock.rs"]
pub mod mock;
pub mod network;
pub mod origin;
pub mod proxy;
pub mod store;
pub mod two_tiers;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub type Files = BTreeMap<String, String>;

pub fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

/// `FOOTPRINT_TEST_PROGRAMS` names another build, such as a release.
pub fn programs() -> PathBuf {
    std::env::var_os("FOOTPRINT_TEST_PROGRAMS").map_or_else(
        || Path::new(env!("CARGO_BIN_EXE_footprint")).parent().unwrap().into(),
        PathBuf::from,
    )
}

pub struct Sandbox {
    folder: TempDir,
    pub variables: BTreeMap<String, String>,
    /// The network namespace that its commands run in, if not the test's own.
    pub namespace: Option<String>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self.says(phrases)
    }

    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(
                self.err.contains(phrase) || self.out.contains(phrase),
                "{phrase:?} is not in:\n{}{}",
                self.out,
                self.err
            );
        }
        self
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: BTreeMap::new(),
            namespace: None,
        };
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    /// With generated logs in `logs`.
    pub fn with_logs(requests: u64) -> Self {
        let sandbox = Self::new();
        sandbox.ok(&format!("footprint generate --output logs --requests {requests} --span 3h"));
        sandbox
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.into(), value.to_string());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new(if self.namespace.is_some() { "ip" } else { "bash" });
        command
            .args(self.namespace.iter().flat_map(|namespace| ["netns", "exec", namespace, "bash"]));
        command
            .args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(self.folder.path())
            .env_clear()
            .stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", programs().display(), std::env::var("PATH").unwrap()));
        command
            .env("TMPDIR", self.path("tmp"))
            .env("HOME", self.folder.path())
            .envs(&self.variables);
        command
    }

    pub fn run(&self, script: &str) -> Ran {
        self.shell(script).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Ran {
        self.run(script).ok()
    }

    /// The query's rows as CSV, with no header.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let ran = Ran::from(
            self.shell("footprint sql --csv -c \"$SQL\"").env("SQL", sql).output().unwrap(),
        )
        .ok();
        ran.out.split_once('\n').map_or("", |(_, rows)| rows.trim_end()).to_owned()
    }

    /// Starts one program, whose messages go to a file.
    pub fn start(&self, line: &str) -> Process {
        let log = tempfile::Builder::new()
            .prefix("log-")
            .tempfile_in(self.path("tmp"))
            .unwrap()
            .keep()
            .unwrap();
        let child = self
            .shell(&format!("exec {line}"))
            .stdout(log.0.try_clone().unwrap())
            .stderr(log.0)
            .spawn()
            .unwrap();
        Process { child, log: log.1 }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = self
            .path(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// All of a folder's files that follow from the input alone. Our own, which start with `_`, are
    /// given by their checksums. There must be some.
    #[track_caller]
    pub fn results(&self, folder: &str) -> Files {
        let content = |name: &str| {
            let bytes = fs::read(self.path(folder).join(name)).unwrap();
            if name == "_manifest.json" {
                // The rest of a manifest says when the run was made, and from what.
                let manifest: serde_json::Value =
                    serde_json::from_slice(&bytes).unwrap_or_default();
                let classes = format!(
                    "{} {}",
                    manifest["descriptors"], manifest["classes_without_descriptor"]
                );
                hex::encode(Sha256::digest(classes))
            } else if name.starts_with("_mix.") {
                // The rest of a record says where its inputs were.
                let record: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
                hex::encode(Sha256::digest(format!(
                    "{} {}",
                    record["estimate"], record["baseline"]
                )))
            } else if name.starts_with('_') {
                hex::encode(Sha256::digest(bytes))
            } else {
                String::from_utf8(bytes).unwrap()
            }
        };
        let is_result = |name: &String| match name.as_str() {
            // It says when it was made.
            "report.html" => false,
            // A job that is killed leaves its lock and its staged files.
            _ if name.starts_with('_') => {
                name.contains('.') && self.path(folder).join(name).is_file()
            }
            _ => true,
        };
        let names = self.names(folder).into_iter().filter(is_result);
        let files: Files = names.map(|name| (name.clone(), content(&name))).collect();
        assert!(!files.is_empty(), "{folder} has no results");
        files
    }

    /// Computes into a new folder, and gives its results.
    #[track_caller]
    pub fn computed(&self, flags: &str) -> Files {
        self.ok(&format!("footprint compute --output computed --overwrite {flags}"));
        self.results("computed")
    }

    pub fn manifest(&self, run: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(&format!("{run}/_manifest.json"))).unwrap()
    }
}

/// Leaves out our own files, for a test of the descriptors alone.
pub fn text_files(results: Files) -> Files {
    results.into_iter().filter(|(name, _)| !name.starts_with('_')).collect()
}

/// Killed when it is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for its end. It is the system's own high-water mark of resident memory, as last seen.
    pub fn peak_mib(&mut self) -> u64 {
        let mut peak = 0;
        eventually("the process ends", || {
            let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
            let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
            peak = words.nth(1).map_or(peak, |kibibytes| kibibytes.parse::<u64>().unwrap() / 1024);
            self.has_ended().then_some(peak)
        })
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Ran {
        let status = eventually("the process ends", || self.child.try_wait().unwrap());
        Ran { code: status.code(), out: String::new(), err: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(240), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A storelog line.
pub fn line(second: u64, id: u64, size: u64) -> String {
    format!("mm1:1:{}:{id:016X}:{size}:{size}:1\n", 1_700_000_000 + second)
}
