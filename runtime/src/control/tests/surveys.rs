//! A change whose check takes long, served one request at a time.

use sluicegate_protocol::RefusalCode;
use tokio::sync::oneshot::{self, Receiver};

use super::*;
use crate::control::task::{Request, Task};

fn ask(task: &mut Task, command: Command) -> Receiver<Result<Done, Refusal>> {
    let (reply, answer) = oneshot::channel();
    task.serve(Request::Command { by: "ada".into(), command, reply });
    answer
}

async fn serve_next(task: &mut Task) {
    let request = task.inbox.recv().await.unwrap();
    task.serve(request);
}

#[tokio::test]
async fn commands_go_on_while_a_backlog_is_checked_and_the_check_still_protects_it() {
    let (site, control) = backlog().await;
    run(&control, stop("make")).await;
    shut_down(control).await;
    let (_control, mut task) = crate::control::start::open(site.settings()).unwrap();
    task.surveys.put_all_off();
    let text = BACKLOG.replace(r#"to = "mark" }"#, r#"to = "mark", expiration = "1 sec" }"#);

    let mut applying = ask(&mut task, Command::Apply { text: text.clone(), force: false });
    assert!(ask(&mut task, stop("mark")).try_recv().is_ok() && applying.try_recv().is_err());
    serve_next(&mut task).await;
    let refusal = applying.try_recv().unwrap().unwrap_err();
    assert_eq!(refusal.code, RefusalCode::NeedsForce);
    assert!(refusal.message.contains("5 FlowFiles from made"), "{refusal}");

    // A plan that was made before another command changed what runs is made again.
    let mut applying = ask(&mut task, Command::Apply { text: text.clone(), force: true });
    ask(&mut task, start("make")).try_recv().unwrap().unwrap();
    serve_next(&mut task).await;
    assert!(applying.try_recv().is_err());
    serve_next(&mut task).await;
    assert!(applying.try_recv().unwrap().unwrap().revised);
    assert_eq!(site.text(), text);
}
