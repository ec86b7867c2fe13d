use std::sync::Arc;

use compact_str::{CompactString, format_compact};

use super::matching::{CHARSET, Excerpt, quote};
use crate::engine::{
    About, Execution, Failure, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};
use crate::expression::JavaRegex;

/// How many groups one repeating regex may capture in one FlowFile.
const MOST_CAPTURES: usize = 10_000;

const BUFFER: Property =
    Property::new("Maximum Buffer Size", "Only this much of the content's start is searched.")
        .default("1 MB");
const LENGTH: Property =
    Property::new("Maximum Capture Group Length", "A captured text is cut to this many characters.")
        .default("1024");
const CANONICAL: Property = Property::new("Enable Canonical Equivalence", "Not supported.").flag(false);
const IGNORE_CASE: Property =
    Property::new("Enable Case-insensitive Matching", "Like `(?i)`: ASCII letters match in either case.")
        .flag(false);
const COMMENTS: Property = Property::new(
    "Permit Whitespace and Comments in Pattern",
    "Like `(?x)`: spaces and `#` comments are skipped.",
)
.flag(false);
const DOT_ALL: Property =
    Property::new("Enable DOTALL Mode", "Like `(?s)`: a dot matches line ends too.").flag(false);
const LITERAL: Property =
    Property::new("Enable Literal Parsing of the Pattern", "Each pattern is plain text to look for.")
        .flag(false);
const MULTILINE: Property =
    Property::new("Enable Multiline Mode", "Like `(?m)`: `^` and `$` match on every line.").flag(false);
const UNICODE_CASE: Property =
    Property::new("Enable Unicode-aware Case Folding", "Like `(?u)`: ignoring case applies to all letters.")
        .flag(false);
const UNICODE_CLASSES: Property = Property::new(
    "Enable Unicode Predefined Character Classes",
    r"Like `(?U)`: `\w` and `\d` go beyond ASCII.",
)
.flag(false);
const UNIX_LINES: Property =
    Property::new("Enable Unix Lines Mode", "Like `(?d)`: only a line feed ends a line.").flag(false);
const GROUP_ZERO: Property =
    Property::new("Include Capture Group 0", "Keeps the whole match too, as `NAME.0`.").flag(true);
const REPEATING: Property = Property::new(
    "Enable Repeating Capture Group",
    "Takes every match, not only the first, and numbers their groups on; at most 10,000.",
)
.flag(false)
.older(&["Enable repeating capture group", "extract-text-enable-repeating-capture-group"]);
const NAMED: Property = Property::new(
    "Enable Named Groups",
    "Writes `NAME.group` for each group, which must all have names, and the whole match as `NAME`.",
)
.flag(false)
.older(&["Enable named group support", "extract-text-enable-named-groups"]);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "ExtractText",
        help: "Copies what regular expressions capture in the content into attributes. A FlowFile on which one fails \
               stays in its queue, penalised.",
        tags: &["extract", "regex", "text", "attributes"],
        properties: &[
            CHARSET,
            BUFFER,
            LENGTH,
            CANONICAL,
            IGNORE_CASE,
            COMMENTS,
            DOT_ALL,
            LITERAL,
            MULTILINE,
            UNICODE_CASE,
            UNICODE_CLASSES,
            UNIX_LINES,
            GROUP_ZERO,
            REPEATING,
            NAMED,
        ],
        user_defined: Some(Property::new(
            "Attribute name",
            "A regular expression. Its first group becomes `NAME`, and each group `NAME.1`, `NAME.2` and so on, unless empty.",
        )),
        relationships: &[
            ("matched", "At least one attribute was set."),
            ("unmatched", "Nothing was captured."),
        ],
        ..About::DEFAULT
    },
    execution: Execution::Compute,
    prepare,
};

struct ExtractText {
    regexes: Vec<(String, JavaRegex)>,
    excerpt: Excerpt,
    longest: usize,
    keeps_match: bool,
    repeats: bool,
    uses_names: bool,
    matched: Relationship,
    unmatched: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    if setup.flag(&CANONICAL)? {
        setup.problem(CANONICAL.name, "canonical equivalence is not supported");
    }
    let mut options = String::new();
    let letters = [IGNORE_CASE, COMMENTS, DOT_ALL, MULTILINE, UNICODE_CASE, UNICODE_CLASSES, UNIX_LINES];
    for (property, letter) in letters.iter().zip("ixsmuUd".chars()) {
        options.extend(setup.flag(property)?.then(|| format!("(?{letter})")));
    }
    let (is_literal, keeps_match, uses_names) =
        (setup.flag(&LITERAL)?, setup.flag(&GROUP_ZERO)?, setup.flag(&NAMED)?);
    let mut regexes = Vec::new();
    for (name, text) in setup.user_defined_texts()? {
        let text = if is_literal { quote(&text) } else { text };
        match JavaRegex::compile(&format!("{options}{text}")) {
            Err(cause) => _ = setup.problem(&name, cause),
            Ok(regex) if regex.group_count() == 0 && !keeps_match => {
                setup.problem(&name, format!("it needs a group in parentheses, or {}", GROUP_ZERO.name));
            }
            Ok(regex) if uses_names && regex.group_names().count() < regex.group_count() => {
                setup
                    .problem(&name, format!("with {}, every group needs a name, as in (?<id>…)", NAMED.name));
            }
            Ok(regex) => regexes.push((name, regex)),
        }
    }
    Ok(Arc::new(ExtractText {
        regexes,
        excerpt: Excerpt::new(setup, &BUFFER)?,
        longest: usize::try_from(setup.number(&LENGTH, 1..=u64::MAX)?).unwrap_or(usize::MAX),
        keeps_match,
        repeats: setup.flag(&REPEATING)?,
        uses_names,
        matched: setup.relationship("matched"),
        unmatched: setup.relationship("unmatched"),
    }))
}

impl ExtractText {
    fn extract(
        &self,
        name: &str,
        regex: &JavaRegex,
        text: &str,
        mut set: impl FnMut(CompactString, &str),
    ) -> Result<(), Failure> {
        let groups = regex.group_count();
        for (earlier, captures) in
            regex.captures(text).take(if self.repeats { usize::MAX } else { 1 }).enumerate()
        {
            let captures = captures?;
            if (earlier + 1) * groups > MOST_CAPTURES {
                return Err(Failure::new("it captures more than the limit of 10,000 groups"));
            }
            let mut keep = |attribute, group| {
                if let Some(text) = captures.get(group).filter(|text| !text.is_empty()) {
                    set(
                        attribute,
                        text.char_indices().nth(self.longest).map_or(text, |(end, _)| &text[..end]),
                    );
                }
            };
            if self.uses_names {
                let suffix =
                    if earlier > 0 { format_compact!(".{earlier}") } else { CompactString::default() };
                regex
                    .group_names()
                    .for_each(|(group, number)| keep(format_compact!("{name}.{group}{suffix}"), number));
                if earlier == 0 && self.keeps_match {
                    keep(name.into(), 0);
                }
                continue;
            }
            let offset = earlier * groups;
            for group in usize::from(offset > 0 || !self.keeps_match)..=groups {
                keep(format_compact!("{name}.{}", offset + group), group);
            }
            if offset == 0 {
                keep(name.into(), 1);
            }
        }
        Ok(())
    }
}

impl Processor for ExtractText {
    fn run(&self, session: &mut Session) -> Outcome {
        for mut flowfile in session.take_batch()? {
            let (text, mut to) = (self.excerpt.read(session, &flowfile)?, self.unmatched);
            for (name, regex) in &self.regexes {
                let set = |attribute: CompactString, value: &str| {
                    flowfile.set(attribute, value);
                    to = self.matched;
                };
                self.extract(name, regex, &text, set)
                    .map_err(|cause| Failure::new(format!("{name}: {cause}")))?;
            }
            session.transfer(flowfile, to);
        }
        Ok(Next::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::{Runner, Workshop};

    /// The attributes that start with `x`, as one line.
    fn extracted(regex: &str, options: &[(&str, &str)], text: &str) -> String {
        let mut runner = Runner::new(&TYPE, &[options, &[("x", regex)]].concat());
        let Some(seen) = runner.enqueue(&[], text).run().output("matched").pop() else {
            return format!("{} unmatched", runner.output("unmatched").len());
        };
        let ours = seen.attributes.iter().filter(|(name, _)| name.starts_with('x'));
        ours.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn groups_are_numbered_or_named() {
        let (regex, text) = (r"(?<k>\w):(?<v>\d*)", "a:1 b: c:3");
        assert_eq!(extracted(regex, &[], text), "x=a x.0=a:1 x.1=a x.2=1");
        let repeating = (REPEATING.name, "true");
        assert_eq!(
            extracted(regex, &[repeating, (GROUP_ZERO.name, "false")], text),
            "x=a x.1=a x.2=1 x.3=b x.5=c x.6=3"
        );
        assert_eq!(
            extracted(regex, &[repeating, (NAMED.name, "true")], text),
            "x=a:1 x.k=a x.k.1=b x.k.2=c x.v=1 x.v.2=3"
        );
        assert_eq!(extracted(regex, &[], "nothing"), "1 unmatched");
    }

    #[test]
    fn options_apply() {
        let options = [(IGNORE_CASE.name, "true"), (MULTILINE.name, "true"), (LENGTH.name, "2")];
        assert_eq!(extracted("^id (.*)$", &options, "top\r\nID äöü\r\n"), "x=äö x.0=ID x.1=äö");
        assert_eq!(extracted("a.(", &[(LITERAL.name, "true")], "ab( a.("), "x.0=a.(");
    }

    #[test]
    fn too_many_captures_keep_the_flowfile_queued() {
        let mut runner = Runner::new(&TYPE, &[("x", "(a)?b"), (REPEATING.name, "true")]);
        runner.enqueue(&[], "b".repeat(MOST_CAPTURES + 1)).run();
        assert!(runner.fault().unwrap().contains("10,000"));
        assert_eq!(runner.engine.queue(Runner::INPUT).count, 1);
    }

    #[test]
    fn what_cannot_work_is_refused() {
        let problems = |properties| Workshop::new().problems(&TYPE, properties);
        assert!(problems(&[(CANONICAL.name, "true")]).contains("not supported"));
        assert!(problems(&[(GROUP_ZERO.name, "false"), ("x", "a")]).contains("needs a group"));
        assert!(problems(&[(NAMED.name, "true"), ("x", "(a)")]).contains("needs a name"));
    }
}
