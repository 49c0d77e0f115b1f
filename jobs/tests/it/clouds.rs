//! Logs and runs in `gs://` and `az://`.

use crate::support::azure::Azure;
use crate::support::cluster::here_and_on_a_cluster;
use crate::support::google::{Encoding, Google};
use crate::support::{Sandbox, eventually};

/// A client that is not the program's.
trait Store {
    const ROOT: &str;

    /// As Cloudflare does, it marks gzip with `Content-Encoding`.
    fn put(&self, sandbox: &Sandbox, name: &str, content: Vec<u8>);
    fn get(&self, sandbox: &Sandbox, name: &str) -> Option<Vec<u8>>;

    fn put_logs(&self, sandbox: &Sandbox) {
        for name in sandbox.names("logs") {
            let content = std::fs::read(sandbox.path("logs").join(&name)).unwrap();
            self.put(sandbox, &format!("edge/{name}"), content);
        }
    }
}

impl Store for Google {
    const ROOT: &str = "gs://logs";

    fn put(&self, _: &Sandbox, name: &str, content: Vec<u8>) {
        self.put(
            name,
            content,
            if name.ends_with(".gz") { Encoding::Gzip } else { Encoding::None },
        );
    }

    fn get(&self, _: &Sandbox, name: &str) -> Option<Vec<u8>> {
        self.get(name)
    }
}

impl Store for Azure {
    const ROOT: &str = "az://logs";

    fn put(&self, sandbox: &Sandbox, name: &str, content: Vec<u8>) {
        self.put(sandbox, name, content, if name.ends_with(".gz") { "gzip" } else { "identity" });
    }

    fn get(&self, sandbox: &Sandbox, name: &str) -> Option<Vec<u8>> {
        self.get(sandbox, name)
    }
}

fn check_logs_and_runs<S: Store>(sandbox: &mut Sandbox, store: &S) {
    let root = S::ROOT;
    store.put_logs(sandbox);
    // This is how blobfuse marks a folder.
    store.put(sandbox, "edge", Vec::new());
    let flags = "--split-by site --cache sieve --keep-requests";
    let expected = sandbox.computed(&format!("--input logs {flags}"));
    here_and_on_a_cluster(sandbox, |sandbox| {
        sandbox.ok(&format!(
            "footprint compute --input {root}/edge {flags} --output {root}/run --overwrite"
        ));
        for name in expected.keys() {
            sandbox.write(
                &format!("fetched/{name}"),
                store.get(sandbox, &format!("run/{name}")).expect(name),
            );
        }
        assert_eq!(sandbox.results("fetched"), expected);
        assert_eq!(store.get(sandbox, "run/_lock"), None);
        sandbox
            .query(&format!("COPY (SELECT * FROM cdn_logs('{root}/run')) TO '{root}/all.parquet'"));
        assert_eq!(
            sandbox.query(&format!("SELECT count(size) FROM read_parquet('{root}/all.parquet')")),
            "4000"
        );
    });
    let size = |run: &str| sandbox.ok(&format!("footprint size {run} --at 64MiB --json")).out;
    assert_eq!(size(&format!("{root}/run")), size("computed"));
    let first = &sandbox.names("logs")[0];
    let count = |input: &str| sandbox.query(&format!("SELECT count(*) FROM cdn_logs('{input}')"));
    assert_eq!(count(&format!("{root}/edge/{first}")), count(&format!("logs/{first}")));
    assert_eq!(count(&format!("{root}/e*/*.gz")), "4000");

    let pooled = format!("footprint compute --input {root}/edge --output {root}/run");
    sandbox.run(&pooled).fails(1, &["--overwrite"]);
    sandbox.ok(&format!("{pooled} --overwrite"));
    assert!(
        store.get(sandbox, "run/stdtime.0").is_some()
            && store.get(sandbox, "run/stdtime.1").is_none()
    );
}

fn check_the_lock<S: Store>(sandbox: &Sandbox, store: &S) {
    let compute =
        format!("footprint compute --output {}/locked --format storelog --input", S::ROOT);
    // Nothing comes through the pipe, so this job keeps the lock.
    let mut holder = sandbox.start(&format!("{compute} - <> $(mkfifo pipe; echo pipe)"));
    eventually("the folder is locked", || store.get(sandbox, "locked/_lock"));
    sandbox.run(&format!("{compute} logs")).fails(1, &["another run is writing to it"]);
    holder.kill();
    assert!(store.get(sandbox, "locked/_lock").is_some());
    sandbox.ok(&format!("{compute} logs"));
    assert_eq!(store.get(sandbox, "locked/_lock"), None);
}

fn check_refusals<S: Store>(sandbox: &Sandbox) {
    let root = S::ROOT;
    sandbox.run(&format!("footprint inspect {root}-none/edge")).fails(1, &["no such bucket"]);
    sandbox.run(&format!("footprint inspect {root}/none")).fails(1, &["no input files"]);
    sandbox.write("keys.json", r#"{"1": "unused"}"#);
    let encrypted =
        format!("footprint generate --requests 10 --output {root}/secret --keys-file keys.json");
    sandbox.run(&encrypted).fails(1, &["only S3 can encrypt"]);
    sandbox.ok(&format!("{encrypted} --output-key-index none"));
}

#[test]
fn google_holds_logs_and_runs() {
    let mut sandbox = Sandbox::with_logs(4000);
    let google = Google::start(&mut sandbox);
    check_logs_and_runs(&mut sandbox, &google);
}

#[test]
fn google_locks_a_folder() {
    let mut sandbox = Sandbox::with_logs(100);
    let google = Google::start(&mut sandbox);
    check_the_lock(&sandbox, &google);
}

#[test]
fn googles_refusals_are_named_and_quote_no_secret() {
    let mut sandbox = Sandbox::with_logs(100);
    let google = Google::start(&mut sandbox);
    check_refusals::<Google>(&sandbox);
    let log = std::fs::read(sandbox.path("logs").join(&sandbox.names("logs")[0])).unwrap();
    google.put("twice.gz", log, Encoding::AlwaysUnpacked);
    sandbox
        .run("footprint compute --input gs://logs/twice.gz --output run --skip-unreadable")
        .fails(1, &["twice.gz", "no-transform"]);

    let inspect = "footprint inspect gs://logs/edge";
    sandbox
        .run(&format!("{inspect} --gcs-credentials missing.json"))
        .fails(1, &["missing.json: No such file"]);
    sandbox.write("account.json", r#"{"type": "SECRET"}"#);
    assert!(
        !sandbox.run(inspect).fails(1, &["account.json", "service_account"]).err.contains("SECRET")
    );
}

#[test]
#[ignore = "needs Azurite; see scripts/server-tests"]
fn azure_holds_logs_and_runs() {
    let mut sandbox = Sandbox::with_logs(4000);
    let azure = Azure::start(&mut sandbox);
    check_logs_and_runs(&mut sandbox, &azure);
}

#[test]
#[ignore = "needs Azurite; see scripts/server-tests"]
fn azure_locks_a_folder_under_a_shared_access_signature() {
    let mut sandbox = Sandbox::with_logs(100);
    let azure = Azure::start(&mut sandbox);
    sandbox.set("AZURE_STORAGE_KEY", "");
    sandbox.set("AZURE_STORAGE_SAS_TOKEN", &azure.sas_token);
    check_the_lock(&sandbox, &azure);
}

#[test]
#[ignore = "needs Azurite; see scripts/server-tests"]
fn azures_refusals_are_named_and_quote_no_secret() {
    let mut sandbox = Sandbox::new();
    let azure = Azure::start(&mut sandbox);
    check_refusals::<Azure>(&sandbox);
    let signed = format!("AZURE_STORAGE_KEY= AZURE_STORAGE_SAS_TOKEN='{}SECRET'", azure.sas_token);
    for (variables, cause) in [
        ("AZURE_STORAGE_KEY=SECRETSECRET", "403"),
        ("AZURE_STORAGE_KEY=SECRET!", "not base64"),
        ("AZURE_STORAGE_ACCOUNT=a/b", "AZURE_STORAGE_ACCOUNT"),
        (&signed, "403"),
    ] {
        let ran =
            sandbox.run(&format!("{variables} FD_LOG=trace footprint inspect az://logs/edge"));
        assert!(!ran.fails(1, &[cause]).err.contains("SECRET"), "{variables}");
    }
}

/// Each metadata address is set to loopback, so even a fault here could reach nothing else.
#[test]
fn no_metadata_service_is_asked_for_credentials_that_are_missing() {
    let mut sandbox = Sandbox::new();
    for (name, value) in [
        ("GCS_ENDPOINT", "http://127.0.0.1:1"),
        ("GCE_METADATA_HOST", "127.0.0.1:1"),
        ("GCE_METADATA_IP", "127.0.0.1:1"),
        ("AZURE_STORAGE_SERVICE_ENDPOINT", "http://127.0.0.1:1"),
        ("AZURE_MSI_ENDPOINT", "http://127.0.0.1:1"),
        ("AZURE_STORAGE_ACCOUNT", "madeup"),
    ] {
        sandbox.set(name, value);
    }
    for root in [Google::ROOT, Azure::ROOT] {
        sandbox
            .run(&format!("footprint inspect {root}"))
            .fails(1, &["no credentials", "--instance-credentials"]);
    }
}
