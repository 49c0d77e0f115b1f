//! Azurite, which is Microsoft's emulator of Azure Blob Storage, and `curl` as a second client.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Process, Ran, Sandbox, eventually};

const ACCOUNT: &str = "madeup";
const KEY: &str = "a made-up key for tests";
const VERSION: &str = "2019-12-12";
const EXPIRY: &str = "2099-01-01";

pub struct Azure {
    container: String,
    /// It is the container's, since Azurite cannot delete in a batch under an account's.
    pub sas_token: String,
    _server: Process,
}

impl Azure {
    /// Its container is `az://logs`. The sandbox gets its address, and the account's key.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let key = STANDARD.encode(KEY);
        let mut server = sandbox.start(&format!(
            "env AZURITE_ACCOUNTS={ACCOUNT}:{key} azurite-blob --blobHost 127.0.0.1 --blobPort 0 \
             --inMemoryPersistence --disableTelemetry --silent"
        ));
        let address = eventually("Azurite listens", || {
            assert!(!server.has_ended(), "{}", server.log());
            Some(
                server
                    .log()
                    .split_once("successfully listens on ")?
                    .1
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        });
        sandbox.set("AZURE_STORAGE_SERVICE_ENDPOINT", format!("{address}/{ACCOUNT}"));
        sandbox.set("AZURE_STORAGE_ACCOUNT", ACCOUNT);
        sandbox.set("AZURE_STORAGE_KEY", key);
        let container = format!("{address}/{ACCOUNT}/logs");
        let for_account = signed(
            sandbox,
            "ss=b&srt=c&sp=wc",
            &[ACCOUNT, "wc", "b", "c", "", EXPIRY, "", "", VERSION, ""],
        );
        sandbox
            .ok(&format!("curl -sS --fail -X PUT '{container}?restype=container&{for_account}'"));
        let resource = format!("/blob/{ACCOUNT}/logs");
        let fields =
            ["racwdl", "", EXPIRY, &resource, "", "", "", VERSION, "c", "", "", "", "", "", ""];
        Self { container, sas_token: signed(sandbox, "sr=c&sp=racwdl", &fields), _server: server }
    }

    fn curl(&self, sandbox: &Sandbox, path: &str, flags: &str) -> Ran {
        sandbox
            .run(&format!("curl -sS --fail {flags} '{}{path}?{}'", self.container, self.sas_token))
    }

    pub fn put(&self, sandbox: &Sandbox, name: &str, content: Vec<u8>, encoding: &str) {
        sandbox.write("tmp/blob", content);
        let flags = format!(
            "-T tmp/blob -H x-ms-blob-type:BlockBlob -H x-ms-blob-content-encoding:{encoding}"
        );
        self.curl(sandbox, &format!("/{name}"), &flags).ok();
    }

    pub fn get(&self, sandbox: &Sandbox, name: &str) -> Option<Vec<u8>> {
        let is_there = self.curl(sandbox, &format!("/{name}"), "-o tmp/blob").code == Some(0);
        is_there.then(|| std::fs::read(sandbox.path("tmp/blob")).unwrap())
    }
}

/// `fields` are what Azure's documentation has signed for that kind of token, in its order.
fn signed(sandbox: &Sandbox, query: &str, fields: &[&str]) -> String {
    sandbox.write("tmp/signed", fields.join("\n"));
    let signature =
        sandbox.ok(&format!("openssl sha256 -hmac '{KEY}' -binary tmp/signed | base64")).out;
    let signature: String =
        url::form_urlencoded::byte_serialize(signature.trim().as_bytes()).collect();
    format!("sv={VERSION}&se={EXPIRY}&{query}&sig={signature}")
}
