//! A bucket in the S3 server that `scripts/server-tests` started, and `curl` as a second client.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Ran, Sandbox};

pub const KEYS: [&str; 2] =
    ["the first test key, of 32 bytes.", "and the second, also of 32 bytes"];

pub fn setting(name: &str) -> String {
    std::env::var(format!("FOOTPRINT_TEST_S3_{name}"))
        .expect("scripts/server-tests starts the server")
}

pub fn encoded(index: usize) -> String {
    STANDARD.encode(KEYS[index - 1])
}

pub struct Bucket {
    pub name: String,
    address: String,
    authority: String,
}

impl Bucket {
    /// Also gives the sandbox the variables and the keys file of the old launch scripts.
    pub fn create(sandbox: &mut Sandbox) -> Self {
        Self::create_at(sandbox, setting("ADDRESS"), setting("CERTS") + "/ca.crt")
    }

    /// In a server of the test's own, which has the same credentials.
    pub fn create_at(sandbox: &mut Sandbox, address: String, authority: String) -> Self {
        let bucket = Self { name: format!("test-{:x}", rand::random::<u64>()), address, authority };
        bucket
            .curl(sandbox, None, &format!("-X PUT {}", bucket.url("").trim_end_matches('/')))
            .ok();
        sandbox.write(
            "conf/encryption_keys.json",
            format!(r#"{{"2": "{}", "1": "{}"}}"#, encoded(2), encoded(1)),
        );
        sandbox.set("S3_BUCKET", &bucket.name);
        sandbox.set("S3_ENDPOINT", &bucket.address);
        sandbox.set("S3_ACCESS_KEY", setting("ACCESS_KEY"));
        sandbox.set("S3_SECRET_KEY", setting("SECRET_KEY"));
        sandbox.set("AWS_CA_BUNDLE", &bucket.authority);
        bucket
    }

    fn url(&self, key: &str) -> String {
        format!(
            "https://{}/{}/{}",
            self.address,
            self.name,
            key.replace('%', "%25").replace('^', "%5E").replace(' ', "%20")
        )
    }

    fn curl(&self, sandbox: &Sandbox, key: Option<usize>, arguments: &str) -> Ran {
        let encryption = key.map_or(String::new(), |index| {
            let (header, key) = ("-H x-amz-server-side-encryption-customer", encoded(index));
            format!("{header}-algorithm:AES256 {header}-key:{key} {header}-key-md5:$(base64 -d <<<{key} | openssl md5 -binary | base64)")
        });
        sandbox.run(&format!(
            "{} -sS --fail --fail-early --cacert {} --aws-sigv4 aws:amz:us-east-1:s3 --user {}:{} \
             -H x-amz-content-sha256:UNSIGNED-PAYLOAD {encryption} {arguments}",
            setting("CURL"),
            self.authority,
            setting("ACCESS_KEY"),
            setting("SECRET_KEY")
        ))
    }

    /// Each local file to its key.
    pub fn put(
        &self,
        sandbox: &Sandbox,
        key: Option<usize>,
        files: impl IntoIterator<Item = (String, String)>,
    ) {
        let uploads: String = files
            .into_iter()
            .map(|(file, key)| format!("upload-file = \"{file}\"\nurl = \"{}\"\n", self.url(&key)))
            .collect();
        sandbox.write("tmp/uploads", uploads);
        self.curl(sandbox, key, "--config tmp/uploads").ok();
    }

    pub fn get(&self, sandbox: &Sandbox, key: Option<usize>, name: &str) -> Ran {
        self.curl(sandbox, key, &self.url(name))
    }

    pub fn get_bytes(&self, sandbox: &Sandbox, key: Option<usize>, name: &str) -> Vec<u8> {
        self.curl(sandbox, key, &format!("{} --output tmp/download", self.url(name))).ok();
        std::fs::read(sandbox.path("tmp/download")).unwrap()
    }

    /// The SHA-256 of these objects, end to end.
    pub fn digest(
        &self,
        sandbox: &Sandbox,
        key: usize,
        names: impl Iterator<Item = String>,
    ) -> String {
        let urls: Vec<_> = names.map(|name| self.url(&name)).collect();
        self.curl(sandbox, Some(key), &format!("{} | sha256sum", urls.join(" "))).ok().out
    }

    /// The names in a folder at the top of the bucket.
    pub fn list(&self, sandbox: &Sandbox, folder: &str) -> Vec<String> {
        let listing = self
            .curl(sandbox, None, &format!("'{}?list-type=2&prefix={folder}'", self.url("")))
            .ok()
            .out;
        let names = listing
            .split("<Key>")
            .skip(1)
            .filter_map(|rest| rest.split('<').next()?.strip_prefix(folder)?.strip_prefix('/'));
        names.map(String::from).collect()
    }
}
