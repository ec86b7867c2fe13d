//! Secrets, as seen from outside.

use std::fs;

use crate::harness::{Sandbox, assert_mentions, free_port};

/// A request that fails, since nothing listens, and whose FlowFile is logged and kept.
fn failing_request() -> Sandbox {
    Sandbox::with_flow(&format!(
        r#"[processors]
        make = {{ type = "GenerateFlowFile", schedule = "1 day", state = "stopped" }}
        log = {{ type = "LogAttribute" }}
        [processors.send]
        type = "InvokeHTTP"
        penalty = "0 sec"
        auto-terminate = ["Original", "Response", "Retry", "No Retry"]
        properties = {{ "HTTP URL" = "http://127.0.0.1:{}/", "Request Username" = "shop" }}
        [funnels.end]
        [connections]
        made = {{ from = "make", relationships = "success", to = "send" }}
        failed = {{ from = "send", relationships = "Failure", to = "log" }}
        logged = {{ from = "log", relationships = "success", to = "end" }}
        "#,
        free_port()
    ))
}

#[test]
fn a_secret_shows_in_no_log_attribute_diff_or_export() {
    let sandbox = failing_request();
    let served = sandbox.serve();
    let mut said = sandbox.ok(&["set", "send", "Request Password", "canary-7f3a"]);
    sandbox.ok(&["start", "make"]);
    sandbox.await_queued("logged", 1);
    for command in ["status", "why", "history", "history 2", "logs", "queue list logged"] {
        said += &sandbox.ok(&command.split(' ').chain(["--json"]).collect::<Vec<_>>());
    }
    sandbox.ok(&["queue", "export", "logged", "--to", "kept", "--yes"]);
    sandbox.ok(&["export", "flow.toml", "-o", "nifi.json"]);
    for file in ["flow.toml", "nifi.json", "kept/attributes.jsonl", "flow.sluice/events.jsonl"] {
        said += &sandbox.read(file);
    }
    said += &served.process.stderr();
    assert_mentions(&said, &["Connection refused", "send.request-password"]);
    assert!(!said.contains("canary"), "{said}");
}

#[test]
fn validation_says_which_secret_an_old_data_folder_lacks() {
    let sandbox = failing_request();
    let served = sandbox.serve();
    sandbox.ok(&["set", "send", "Request Password", "canary-7f3a"]);
    sandbox.ok(&["shutdown"]);
    served.process.finish();
    sandbox.ok(&["validate", "flow.toml"]);
    let file = "flow.sluice/secrets/send.request-password.secret";
    fs::remove_file(sandbox.path(file)).unwrap();
    let ran = sandbox.run(&["validate", "flow.toml"]);
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.stdout, &["send: Request Password", file, "write it there"]);
    sandbox.ok(&["validate", "flow.toml", "--data", "not-yet-made"]);
}
