use std::sync::Arc;

use super::matching::{CHARSET, Excerpt, Pattern};
use crate::engine::{
    About, Execution, Failure, FlowFile, Invalid, Next, Outcome, Processor, ProcessorType, Property,
    Relationship, Session, Setup,
};

const ROUTE_ATTRIBUTE: &str = "RouteOnContent.Route";
const UNMATCHED: &str = "unmatched";
const WHOLE: &str = "content must match exactly";

const REQUIREMENT: Property =
    Property::new("Match Requirement", "Whether a rule has to match all of the text, or any part of it.")
        .one_of(&[WHOLE, "content must contain match"])
        .default(WHOLE);
const BUFFER: Property =
    Property::new("Content Buffer Size", "Only this much of the content's start is looked at.")
        .default("1 MB");

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "RouteOnContent",
        help: "Routes FlowFiles by regular expressions on their content. Each rule is a relationship, and gets a copy \
               of what it matches. A FlowFile on which a rule fails stays in its queue, penalised.",
        tags: &["route", "filter", "regex", "text", "search"],
        properties: &[REQUIREMENT, CHARSET, BUFFER],
        user_defined: Some(
            Property::new(
                "Rule name",
                "A regular expression. What an expression in it gives is matched literally.",
            )
            .attributes(),
        ),
        relationships: &[(UNMATCHED, "FlowFiles that no rule matches.")],
        writes_attributes: &[(ROUTE_ATTRIBUTE, "The relationship taken.")],
        ..About::DEFAULT
    },
    execution: Execution::Compute,
    prepare,
};

struct Rule {
    name: String,
    pattern: Pattern,
    relationship: Relationship,
}

struct RouteOnContent {
    rules: Vec<Rule>,
    matches_whole: bool,
    excerpt: Excerpt,
    unmatched: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    for name in setup.user_defined_names() {
        setup.relationship(name);
        if name == UNMATCHED {
            setup.problem(name, "this relationship is for what no rule matches; give the rule another name");
        }
    }
    let mut rules = Vec::new();
    for (name, template) in setup.user_defined_templates()? {
        if let Ok(pattern) = Pattern::new(setup, &name, template) {
            rules.push(Rule { relationship: setup.relationship(&name), name, pattern });
        }
    }
    Ok(Arc::new(RouteOnContent {
        rules,
        excerpt: Excerpt::new(setup, &BUFFER)?,
        matches_whole: setup.text(&REQUIREMENT)? == WHOLE,
        unmatched: setup.relationship(UNMATCHED),
    }))
}

fn send(session: &mut Session, mut flowfile: FlowFile, (name, to): (&str, Relationship)) {
    flowfile.set(ROUTE_ATTRIBUTE, name);
    session.transfer(flowfile, to);
}

impl Processor for RouteOnContent {
    fn run(&self, session: &mut Session) -> Outcome {
        for flowfile in session.take_batch()? {
            let text = self.excerpt.read(session, &flowfile)?;
            let mut last = None;
            for Rule { name, pattern, relationship } in &self.rules {
                let verdict = pattern.regex(&*flowfile).and_then(|regex| {
                    if self.matches_whole { regex.matches(&text) } else { regex.find(&text) }
                });
                if verdict.map_err(|cause| Failure::new(format!("{name}: {cause}")))?
                    && let Some(earlier) = last.replace((name.as_str(), *relationship))
                {
                    let copy = session.duplicate(&flowfile);
                    send(session, copy, earlier);
                }
            }
            send(session, flowfile, last.unwrap_or((UNMATCHED, self.unmatched)));
        }
        Ok(Next::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::{Runner, Workshop};

    #[test]
    fn every_matching_rule_gets_a_copy() {
        let mut runner = Runner::new(&TYPE, &[("digits", r"\d+"), ("short", "..")]);
        runner.enqueue(&[], "12").enqueue(&[], "\u{feff}123").enqueue(&[], "123x").run();
        assert_eq!(runner.texts("digits"), ["12", "\u{feff}123"]);
        assert_eq!(runner.texts("short"), ["12"]);
        assert_eq!(&runner.output("digits")[0][ROUTE_ATTRIBUTE], "digits");
        assert_eq!(&runner.output(UNMATCHED)[0][ROUTE_ATTRIBUTE], UNMATCHED);
    }

    #[test]
    fn an_attribute_is_sought_literally_within_the_buffer() {
        let properties =
            [(REQUIREMENT.name, "content must contain match"), (BUFFER.name, "8 B"), ("hit", "${word}$")];
        let mut runner = Runner::new(&TYPE, &properties);
        for content in [&b"\xff a.(\\"[..], b"ax(\\", b"too late a.(\\"] {
            runner.enqueue(&[("word", "a.(\\")], content).run();
        }
        assert_eq!(runner.output("hit").len(), 1);
        assert_eq!(runner.texts(UNMATCHED), ["ax(\\", "too late a.(\\"]);
    }

    #[test]
    fn rules_are_checked() {
        let problems = Workshop::new().problems(&TYPE, &[("open", "("), (UNMATCHED, "x")]);
        assert!(problems.contains("open: the regex") && problems.contains("another name"), "{problems}");
    }
}
