//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Sandbox, eventually};

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    pub events: Vec<Value>,
}

impl Chromium {
    fn start(sandbox: &Sandbox) -> Self {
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

    /// Opens a page of the sandbox in a window of this width, and waits for its charts.
    pub fn open(sandbox: &Sandbox, page: &str, width: u32) -> Self {
        let mut browser = Self::start(sandbox);
        let is_phone = width < 500;
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": is_phone});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}));
        browser.call(
            "Page.navigate",
            json!({"url": format!("file://{}", sandbox.path(page).display())}),
        );
        browser.wait_until("document.body?.classList.contains('drawn')");
        browser
    }

    pub fn wait_until(&mut self, condition: &str) {
        eventually(condition, || (self.evaluate(condition) == true).then_some(()));
    }

    /// Of each element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll('{selector}')].map(node => node.textContent)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// `code` is the key's number on Windows, which is what Chromium acts on.
    pub fn press(&mut self, key: &str, code: u8) {
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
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
