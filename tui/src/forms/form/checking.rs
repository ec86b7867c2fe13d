//! Asks the runtime what it makes of the draft, and of the focused expression, when typing pauses.

use std::time::Duration;

use sluicegate_protocol::{Answer, Pairs, Plan, Query, Refusal, Timestamp};

use super::Form;
use crate::dialogs::Prompt;
use crate::forms::row::{Control, Subject};
use crate::mirror::Link;
use crate::view::Context;

const SAMPLE_SIZE: usize = 4;
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Checks {
    pub plan: Plan,
    /// Why there is no plan for the draft.
    pub failure: Option<String>,
    /// What was last asked about: the number of changes, and the flow's revision.
    asked: Option<(usize, u64)>,
    /// The answer to that has come.
    pub is_answered: bool,
    typed: Timestamp,
    previewed: String,
    /// The attributes that the operator gave to preview with.
    pub sample: Pairs,
    /// An expression, and its value or its error.
    pub preview: Option<(String, Result<String, String>)>,
}

impl<S: Subject> Form<S> {
    pub(super) fn check_soon(&mut self, cx: &mut Context) {
        self.checks.typed = cx.mirror.now();
        // A little longer, since the two clocks round differently.
        cx.refresh_after(PAUSE + Duration::from_millis(10));
    }

    pub(super) fn check_if_due(&mut self, cx: &mut Context) {
        if cx.mirror.link != Link::Live || cx.mirror.age(self.checks.typed) < PAUSE {
            return;
        }
        if self.checks.asked != Some((self.changes.len(), cx.mirror.status().revision)) {
            self.check(cx, |_, _| ());
        }
        self.preview(cx);
    }

    /// `then` runs once the plan, or the failure, is the present draft's.
    pub(super) fn check(&mut self, cx: &mut Context, then: fn(&mut Self, &mut Context)) {
        let asked = Some((self.changes.len(), cx.mirror.status().revision));
        self.checks.asked = asked;
        let edits = match self.draft.edits() {
            Ok(edits) => edits,
            Err(lack) => {
                self.checks.failure = Some(lack);
                return then(self, cx);
            }
        };
        cx.query(Query::Check { edits }, move |form: &mut Self, answer, cx| {
            if form.checks.asked.map(|asked| asked.0) == asked.map(|asked| asked.0) {
                form.checked(answer, cx);
                then(form, cx);
            }
        });
    }

    fn checked(&mut self, answer: Result<Answer, Refusal>, cx: &mut Context) {
        self.checks.is_answered = true;
        match answer {
            Ok(Answer::Plan(plan)) => (self.checks.plan, self.checks.failure) = (plan, None),
            Ok(_) => {}
            Err(refusal) => self.checks.failure = Some(refusal.message),
        }
        if cx.mirror.link != Link::Live {
            self.checks.asked = None;
        }
        self.rebuild(cx.mirror);
    }

    /// The focused row's text, if it is an expression.
    pub(super) fn expression(&self) -> Option<&str> {
        let row = self.row().filter(|row| row.takes_expressions && row.control != Control::Secret)?;
        row.value.as_deref().or(row.default.as_deref()).filter(|text| text.contains("${"))
    }

    pub(super) fn ask_for_sample(&mut self, cx: &mut Context) {
        let me = cx.handle::<Self>();
        let accept = move |values: &[&str], cx: &mut Context| {
            let pair = |typed: &&str| {
                let (name, value) =
                    typed.split_once('=').ok_or(format!("{typed:?} lacks \"=\"; write name=value."))?;
                Ok((name.trim().to_owned(), value.trim().to_owned()))
            };
            let typed = values.iter().filter(|typed| !typed.trim().is_empty());
            let sample = typed.map(pair).collect::<Result<Pairs, String>>()?;
            me.update(cx, |form, cx| {
                (form.checks.sample, form.checks.previewed) = (sample, String::new());
                form.check_if_due(cx);
            });
            Ok(())
        };
        let mut prompt =
            Prompt::new("Sample attributes", "Expressions are previewed with these: name=value.", accept);
        for index in 0..SAMPLE_SIZE {
            let typed = self.checks.sample.get(index).map(|(name, value)| format!("{name}={value}"));
            prompt = prompt.field(&(index + 1).to_string(), &typed.unwrap_or_default());
        }
        cx.open(prompt);
    }

    fn preview(&mut self, cx: &mut Context) {
        let Some(expression) = self.expression().filter(|text| *text != self.checks.previewed) else {
            return;
        };
        let expression = expression.to_owned();
        self.checks.previewed.clone_from(&expression);
        let query =
            Query::Evaluate { expression: expression.clone(), attributes: self.checks.sample.clone() };
        cx.query(query, move |form: &mut Self, answer, _| {
            form.checks.preview = match answer {
                Ok(Answer::Text { text }) => Some((expression, Ok(text))),
                Ok(_) => None,
                Err(refusal) => Some((expression, Err(refusal.message))),
            };
        });
    }
}
