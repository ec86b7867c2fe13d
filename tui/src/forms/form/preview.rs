//! The value of the focused expression, as the runtime works it out.

use sluicegate_protocol::{Answer, Flow, MASKED, Pairs, ParameterSource, Query};

use super::Form;
use super::notes::Note;
use crate::dialogs::Prompt;
use crate::forms::row::{Control, Subject};
use crate::forms::usage::{mentions, reference};
use crate::theme::Role;
use crate::view::Context;

const SAMPLE_SIZE: usize = 4;

#[derive(Default)]
pub struct Preview {
    /// The attributes that the operator gave.
    sample: Pairs,
    asked: String,
    /// An expression, and its value or why there is none.
    outcome: Option<(String, Result<String, String>)>,
}

/// A query sees no parameters, so those whose values the console knows go along as attributes.
fn query(expression: &str, sample: &Pairs, flow: &Flow) -> Result<Query, String> {
    let (mut expression, mut attributes) = (expression.to_owned(), sample.clone());
    for (index, parameter) in flow.parameters.iter().enumerate() {
        if !mentions(&expression, &parameter.name) {
            continue;
        }
        let (written, stand_in) = (reference(&parameter.name), format!("sluice.parameter.{index}"));
        match &parameter.source {
            ParameterSource::Value { value } if value != MASKED && !value.contains("${") => {
                attributes.push((stand_in.clone(), value.clone()));
            }
            _ => return Err(format!("only the running flow can work out {written}")),
        }
        expression = (expression.replace(&format!("${{{written}"), &format!("${{{stand_in}")))
            .replace(&written, &format!("${{{stand_in}}}"));
    }
    Ok(Query::Evaluate { expression, attributes })
}

impl<S: Subject> Form<S> {
    /// The focused row's text, if it is an expression.
    pub(super) fn expression(&self) -> Option<&str> {
        let row = self.row().filter(|row| row.takes_expressions && row.control != Control::Secret)?;
        row.value.as_deref().or(row.default.as_deref()).filter(|text| text.contains("${"))
    }

    pub(super) fn preview(&mut self, cx: &mut Context) {
        let Some(expression) = self.expression().filter(|text| *text != self.preview.asked) else { return };
        let expression = expression.to_owned();
        self.preview.asked.clone_from(&expression);
        match query(&expression, &self.preview.sample, cx.mirror.flow()) {
            Err(reason) => self.preview.outcome = Some((expression, Err(reason))),
            Ok(query) => cx.query(query, move |form: &mut Self, answer, _| {
                form.preview.outcome = match answer {
                    Ok(Answer::Text { text }) => Some((expression, Ok(text))),
                    Ok(_) => None,
                    Err(refusal) => Some((expression, Err(refusal.message))),
                };
            }),
        }
    }

    /// Dim while it is of an earlier text.
    pub(super) fn preview_note(&self) -> Option<Note> {
        let (present, (expression, outcome)) = (self.expression()?, self.preview.outcome.as_ref()?);
        let basis = if self.preview.sample.is_empty() { "no attributes" } else { "your sample" };
        Some(match outcome {
            Ok(value) => (
                if present == expression { Role::Strong } else { Role::Muted },
                format!("= {value:?} with {basis}"),
            ),
            Err(problem) => (Role::Muted, format!("No preview: {problem}")),
        })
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
                form.preview = Preview { sample, ..Preview::default() };
                form.check_if_due(cx);
            });
            Ok(())
        };
        let mut prompt =
            Prompt::new("Sample attributes", "Expressions are previewed with these: name=value.", accept);
        for index in 0..SAMPLE_SIZE {
            let typed = self.preview.sample.get(index).map(|(name, value)| format!("{name}={value}"));
            prompt = prompt.field(&(index + 1).to_string(), &typed.unwrap_or_default());
        }
        cx.open(prompt);
    }
}
