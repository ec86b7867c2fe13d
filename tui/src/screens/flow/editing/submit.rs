//! Sends edits to the runtime, and deals with its answer.

use sluicegate_protocol::{Command, Done, Edit, Id, Refusal, RefusalCode};

use super::{FlowScreen, Screen};
use crate::dialogs::Confirm;
use crate::view::{Context, Tone, View};

/// Sends edits as one revision, and then selects the `new` things that they make.
pub fn submit(screen: Screen, edits: Vec<Edit>, new: Vec<Id>, cx: &mut Context) {
    // Positions do not conflict: the last operator to move a box decides where it is.
    let is_layout = edits.iter().all(|edit| matches!(edit, Edit::Place { .. } | Edit::Bend { .. }));
    let base = (!is_layout).then_some(cx.mirror.status().revision);
    send(screen, Submission { edits, base, force: false, new, is_layout }, cx);
}

struct Submission {
    edits: Vec<Edit>,
    base: Option<u64>,
    force: bool,
    new: Vec<Id>,
    is_layout: bool,
}

fn send(screen: Screen, submission: Submission, cx: &mut Context) {
    let command =
        Command::Edit { edits: submission.edits.clone(), base: submission.base, force: submission.force };
    screen.update(cx, move |_, cx| {
        cx.command_then(command, move |screen: &mut FlowScreen, outcome, cx| {
            screen.submitted(submission, outcome, cx)
        });
    });
}

impl FlowScreen {
    fn submitted(&mut self, submission: Submission, outcome: Result<Done, Refusal>, cx: &mut Context) {
        match outcome {
            Ok(_) if submission.is_layout => {}
            Ok(done) => {
                cx.toast(Tone::Success, done.message);
                let new: Vec<Id> =
                    submission.new.into_iter().filter(|id| self.node(Some(id)).is_some()).collect();
                if let Some(first) = new.first() {
                    self.focus.selected = Some(first.clone());
                    self.focus.filter.clear();
                    self.focus.marks = if new.len() > 1 { new } else { Vec::new() };
                }
            }
            Err(Refusal { code: RefusalCode::NeedsForce, message }) if !submission.force => {
                let screen = cx.handle();
                let force =
                    move |cx: &mut Context| send(screen, Submission { force: true, ..submission }, cx);
                cx.open(Confirm::new("Are you sure?", message, "Go ahead", force));
            }
            Err(refusal) => {
                cx.toast(Tone::Failure, refusal.message);
                self.canvas.doubt();
            }
        }
        self.refresh(cx);
    }
}
