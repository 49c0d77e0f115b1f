//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Sandbox;

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    pub events: Vec<Value>,
}

impl Chromium {
    pub fn start(sandbox: &Sandbox) -> Self {
        let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
        let mut command = sandbox.shell(&format!(
            "exec chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
             --disable-component-update --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND' --user-data-dir=profile \
             --remote-debugging-pipe {as_root} 3<&0 4>&1 >/dev/null 2>&1"
        ));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, replies, session: None, events: Vec::new() };
        let target =
            browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].clone();
        browser.session =
            Some(
                browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
                    ["sessionId"]
                    .clone(),
            );
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium is running"))
                    .unwrap();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}))["result"]["value"].take()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It ends, with its helpers, when its pipe closes.
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}
