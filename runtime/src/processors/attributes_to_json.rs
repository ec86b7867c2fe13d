use std::sync::Arc;

use super::trouble::Trouble;
use crate::engine::{
    About, Execution, FlowFile, Invalid, Next, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};
use crate::expression::{JavaRegex, Json, JsonString, parse_only_json, to_json};

const ATTRIBUTE: &str = "flowfile-attribute";
const CORE_ATTRIBUTES: &[&str] = &[
    "uuid",
    "filename",
    "path",
    "absolute.path",
    "mime.type",
    "priority",
    "discard.reason",
    "alternate.identifier",
];

const LIST: Property = Property::new(
    "Attributes List",
    "The attributes to write, between commas. With neither this nor a regular expression, all are written.",
);
const REGEX: Property =
    Property::new("Attributes Regular Expression", "Also writes the attributes whose whole name matches.")
        .environment()
        .older(&["attributes-to-json-regex"]);
const DESTINATION: Property = Property::new(
    "Destination",
    "Whether the JSON goes into the attribute `JSONAttributes` or replaces the content.",
)
.one_of(&[ATTRIBUTE, "flowfile-content"])
.default(ATTRIBUTE);
const CORE: Property = Property::new(
    "Include Core Attributes",
    "Whether all attributes includes `uuid`, `filename`, `path`, `absolute.path`, `mime.type`, `priority`, \
     `discard.reason` and `alternate.identifier`.",
)
.flag(true);
const NULL: Property =
    Property::new("Null Value", "Writes a listed attribute that is missing as null, not as an empty string.")
        .flag(false);
const HANDLING: Property = Property::new(
    "JSON Handling Strategy",
    "NESTED writes a value in braces or brackets as the JSON that it is. ESCAPED writes every value as a string.",
)
.one_of(&["ESCAPED", "NESTED"])
.default("ESCAPED");
const PRETTY: Property =
    Property::new("Pretty Print", "Indents the JSON, when it is the content.").flag(false);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "AttributesToJSON",
        help: "Writes a FlowFile's attributes as a JSON object.",
        tags: &["json", "attributes"],
        properties: &[LIST, REGEX, DESTINATION, CORE, NULL, HANDLING, PRETTY],
        relationships: &[
            ("success", "The FlowFile with its JSON."),
            ("failure", "A value that should be nested is not valid JSON."),
        ],
        writes_attributes: &[
            ("JSONAttributes", "The JSON, when that is the destination."),
            ("mime.type", "`application/json`, when the content is replaced."),
            ("error.message", "On failure, the cause."),
        ],
        ..About::DEFAULT
    },
    execution: Execution::Compute,
    prepare,
};

struct AttributesToJson {
    listed: Vec<String>,
    /// The same names, for finding.
    is_listed: foldhash::HashSet<String>,
    regex: Option<JavaRegex>,
    to_content: bool,
    includes_core: bool,
    missing: Json,
    nests: bool,
    is_pretty: bool,
    success: Relationship,
    failure: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    let list = setup.optional_text(&LIST)?.unwrap_or_default();
    let mut seen = foldhash::HashSet::default();
    let names = list.split(',').map(str::trim).filter(|name| !name.is_empty() && seen.insert(*name));
    Ok(Arc::new(AttributesToJson {
        listed: names.map(Into::into).collect(),
        is_listed: seen.into_iter().map(Into::into).collect(),
        regex: setup.regex(&REGEX)?,
        to_content: setup.text(&DESTINATION)? != ATTRIBUTE,
        includes_core: setup.flag(&CORE)?,
        missing: if setup.flag(&NULL)? { Json::Null } else { "".into() },
        nests: setup.text(&HANDLING)? == "NESTED",
        is_pretty: setup.flag(&PRETTY)?,
        success: setup.relationship("success"),
        failure: setup.relationship("failure"),
    }))
}

/// Laid out as NiFi does it: objects on several lines, arrays on one.
fn pretty(value: &Json, depth: usize) -> String {
    match value {
        Json::Object(members) if members.is_empty() => "{ }".into(),
        Json::Array(items) if items.is_empty() => "[ ]".into(),
        Json::Object(members) => {
            let indent = "  ".repeat(depth);
            let line = |(name, member): &(JsonString, Json)| {
                format!("{indent}  {} : {}", to_json(&Json::String(name.clone())), pretty(member, depth + 1))
            };
            format!("{{\n{}\n{indent}}}", members.iter().map(line).collect::<Vec<_>>().join(",\n"))
        }
        Json::Array(items) => {
            format!("[ {} ]", items.iter().map(|item| pretty(item, depth)).collect::<Vec<_>>().join(", "))
        }
        _ => to_json(value),
    }
}

impl AttributesToJson {
    fn value(&self, name: &str, text: &str) -> Result<Json, Trouble> {
        match text.trim().as_bytes() {
            [b'{', .., b'}'] | [b'[', .., b']'] if self.nests => parse_only_json(text)
                .map_err(|error| Trouble::Data(format!("the attribute {name} is not valid JSON: {error}"))),
            _ => Ok(text.into()),
        }
    }

    fn object(&self, flowfile: &FlowFile) -> Result<Json, Trouble> {
        let mut object = Vec::new();
        for name in &self.listed {
            let value = flowfile.get(name).map(|text| self.value(name, &text)).transpose()?;
            object.push((name.as_str().into(), value.unwrap_or_else(|| self.missing.clone())));
        }
        for (name, text) in flowfile.pairs() {
            let is_wanted = match &self.regex {
                Some(regex) => regex.matches(name)?,
                None => self.listed.is_empty() && (self.includes_core || !CORE_ATTRIBUTES.contains(&name)),
            };
            if is_wanted && !self.is_listed.contains(name) {
                object.push((name.into(), self.value(name, &text)?));
            }
        }
        Ok(Json::Object(object))
    }
}

impl Processor for AttributesToJson {
    fn run(&self, session: &mut Session) -> Outcome {
        for mut flowfile in session.take_batch()? {
            match self.object(&flowfile) {
                Ok(object) if self.to_content => {
                    let json = if self.is_pretty { pretty(&object, 0) } else { to_json(&object) };
                    flowfile.set_content(session.content(json.as_bytes())?);
                    flowfile.set("mime.type", "application/json");
                }
                Ok(object) => flowfile.set("JSONAttributes", to_json(&object)),
                Err(trouble) => {
                    session.reject(flowfile, self.failure, trouble.cause()?);
                    continue;
                }
            }
            session.transfer(flowfile, self.success);
        }
        Ok(Next::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::testing::Runner;

    fn json(properties: &[(&str, &str)]) -> String {
        let attributes = [("filename", "f"), ("a", "say \"hi\"\n"), ("x.1", "[1]")];
        Runner::new(&TYPE, properties).enqueue(&attributes, "").run().output("success")[0]["JSONAttributes"]
            .into()
    }

    #[test]
    fn attributes_are_chosen_by_list_or_regex_or_all() {
        assert_eq!(json(&[(CORE.name, "false")]), r#"{"a":"say \"hi\"\n","x.1":"[1]"}"#);
        assert!(json(&[]).contains(r#""uuid":""#));
        assert_eq!(json(&[(LIST.name, "filename, gone")]), r#"{"filename":"f","gone":""}"#);
        let properties =
            [(LIST.name, "gone"), (NULL.name, "true"), (REGEX.name, r"x\..*"), (HANDLING.name, "Nested")];
        assert_eq!(json(&properties), r#"{"gone":null,"x.1":[1]}"#);
    }

    #[test]
    fn nested_numbers_are_as_written_and_no_name_is_repeated() {
        let mut runner =
            Runner::new(&TYPE, &[(LIST.name, "a, a"), (REGEX.name, "a"), (HANDLING.name, "NESTED")]);
        let seen = &runner.enqueue(&[("a", "[30000000.50, 1e-9]")], "").run().output("success")[0];
        assert_eq!(&seen["JSONAttributes"], r#"{"a":[30000000.50,1e-9]}"#);
    }

    #[test]
    fn nested_json_is_indented_as_content_and_fails_when_broken() {
        let properties = [
            (LIST.name, "a"),
            (HANDLING.name, "NESTED"),
            (DESTINATION.name, "flowfile-content"),
            (PRETTY.name, "true"),
        ];
        let mut runner = Runner::new(&TYPE, &properties);
        runner.enqueue(&[("a", r#"{"b":[1,2]}"#)], "old").enqueue(&[("a", "{oops}")], "kept").run();
        assert_eq!(runner.texts("success"), ["{\n  \"a\" : {\n    \"b\" : [ 1, 2 ]\n  }\n}"]);
        assert_eq!(&runner.output("success")[0]["mime.type"], "application/json");
        assert_eq!(runner.texts("failure"), ["kept"]);
    }
}
