//! Java's regular expressions, run by `fancy-regex`: in linear time where the pattern allows it, and otherwise
//! with a bound on backtracking.

mod classes;
mod translate;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};

use self::translate::{Translation, translate};
use super::{EvalError, check_size, quoted};

const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_BACKTRACKS: usize = 10_000_000;

#[derive(Clone, Debug)]
pub struct JavaRegex {
    exact: Engines,
    /// Java's `$`, `^` and `\b` need look-around, and so backtracking, to be exact. On plain text the native ones
    /// give the same answers.
    plain: Option<Engines>,
    /// Whether the pattern looks for lines or words, which makes fewer texts plain.
    looks_inside: bool,
    /// The name of each group, from group 1.
    groups: Vec<Option<String>>,
}

/// One translation, built for searching and for matching the whole text when first needed.
#[derive(Clone, Debug)]
struct Engines {
    pattern: String,
    built: [OnceLock<Result<Regex, String>>; 2],
}

impl Engines {
    fn new(pattern: String) -> Self {
        Self { pattern, built: Default::default() }
    }

    fn get(&self, whole: bool) -> Result<&Regex, EvalError> {
        let built = self.built[usize::from(whole)].get_or_init(|| {
            let pattern = if whole { format!(r"\A(?:{})\z", self.pattern) } else { self.pattern.clone() };
            RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).build().map_err(|error| match error {
                // Its position would be one in the translation.
                fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                error => error.to_string(),
            })
        });
        built.as_ref().map_err(|cause| EvalError::new(cause.as_str()))
    }
}

/// One match. Group 0 is all of it.
#[derive(Clone, Debug)]
pub struct Captures<'t> {
    text: &'t str,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Captures<'t> {
    /// `None` for a group that took no part in the match.
    pub fn get(&self, group: usize) -> Option<&'t str> {
        self.text.get(self.groups.get(group)?.clone()?)
    }

    /// The bytes of the whole match.
    pub fn range(&self) -> Range<usize> {
        self.groups.first().cloned().flatten().unwrap_or_default()
    }
}

impl JavaRegex {
    /// Options go into the pattern, as in `(?is)`.
    pub fn compile(pattern: &str) -> Result<Self, EvalError> {
        let invalid =
            |cause: String| EvalError::new(format!("the regex {} is not valid: {cause}", quoted(pattern)));
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(invalid(format!("it is longer than {} KiB", MAX_PATTERN_BYTES >> 10)));
        }
        let Translation { pattern: exact, looks_inside, groups } =
            translate(pattern, false).map_err(invalid)?;
        let plain = translate(pattern, true).map_err(invalid)?.pattern;
        let regex = Self {
            plain: (plain != exact).then(|| Engines::new(plain)),
            exact: Engines::new(exact),
            looks_inside,
            groups,
        };
        regex.exact.get(false).map_err(|error| invalid(error.to_string()))?;
        Ok(regex)
    }

    /// Not counting group 0.
    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    /// The named groups, with their numbers.
    pub fn group_names(&self) -> impl Iterator<Item = (&str, usize)> {
        self.groups.iter().zip(1..).filter_map(|(name, number)| Some((name.as_deref()?, number)))
    }

    /// Whether the whole text matches.
    pub fn matches(&self, text: &str) -> Result<bool, EvalError> {
        self.engines(text).get(true)?.is_match(text).map_err(gave_up)
    }

    /// Whether any part of the text matches.
    pub fn find(&self, text: &str) -> Result<bool, EvalError> {
        self.engines(text).get(false)?.is_match(text).map_err(gave_up)
    }

    /// Every match in turn. Unlike in Rust, an empty match may directly follow another match.
    pub fn captures<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, EvalError>> {
        let engines = self.engines(text);
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next.take()?;
            let found =
                engines.get(false).and_then(|regex| self.captures_from(regex, text, start)).transpose()?;
            if let Ok(Range { start, end }) = found.as_ref().map(Captures::range) {
                next = if start < end {
                    Some(end)
                } else {
                    text[end..].chars().next().map(|c| end + c.len_utf8())
                };
            }
            Some(found)
        })
    }

    fn captures_from<'t>(
        &self,
        regex: &Regex,
        text: &'t str,
        start: usize,
    ) -> Result<Option<Captures<'t>>, EvalError> {
        let groups = if self.groups.is_empty() {
            regex.find_from_pos(text, start).map_err(gave_up)?.map(|found| vec![Some(found.range())])
        } else {
            let found = regex.captures_from_pos(text, start).map_err(gave_up)?;
            found.map(|found| found.iter().map(|group| group.map(|group| group.range())).collect())
        };
        Ok(groups.map(|groups| Captures { text, groups }))
    }

    /// Replaces the first `limit` matches. The text is borrowed if there was none.
    pub fn replace<'t>(
        &self,
        text: &'t str,
        replacement: &str,
        limit: usize,
    ) -> Result<Cow<'t, str>, EvalError> {
        let mut result = String::new();
        let mut copied = None;
        for captures in self.captures(text).take(limit) {
            let captures = captures?;
            result.push_str(&text[copied.unwrap_or(0)..captures.range().start]);
            self.expand(&captures, replacement, &mut result)?;
            copied = Some(captures.range().end);
        }
        Ok(copied.map_or(text.into(), |copied| (result + &text[copied..]).into()))
    }

    /// Appends a replacement, in which `$1` and `${name}` are groups and a backslash quotes the next character.
    pub fn expand(
        &self,
        captures: &Captures,
        replacement: &str,
        result: &mut String,
    ) -> Result<(), EvalError> {
        let invalid = |cause| EvalError::new(format!("the replacement {} {cause}", quoted(replacement)));
        let mut rest = replacement;
        while let Some(special) = rest.find(['$', '\\']) {
            result.push_str(&rest[..special]);
            let mut after = rest[special + 1..].chars();
            if rest.as_bytes()[special] == b'\\' {
                result.push(after.next().ok_or_else(|| invalid("ends in a lone backslash"))?);
                rest = after.as_str();
            } else {
                let unknown = || invalid(r"has a $ that names no group of the regex; write \$ for a dollar");
                let group;
                (group, rest) = self.group_reference(after.as_str()).ok_or_else(unknown)?;
                result.push_str(captures.get(group).unwrap_or_default());
                check_size(result.len())?;
            }
        }
        result.push_str(rest);
        check_size(result.len())
    }

    /// A number takes as many digits as still name a group.
    fn group_reference<'r>(&self, text: &'r str) -> Option<(usize, &'r str)> {
        if let Some((name, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
            return self.group_names().find(|&(known, _)| known == name).map(|(_, group)| (group, rest));
        }
        let digits = text.bytes().take(9).take_while(u8::is_ascii_digit).count();
        (1..=digits).rev().find_map(|length| {
            text[..length]
                .parse()
                .ok()
                .filter(|&group| group <= self.groups.len())
                .map(|group| (group, &text[length..]))
        })
    }

    /// Java's `split`: empty pieces at the end are dropped, and so is one before an empty match at the start.
    pub fn split<'t>(&self, text: &'t str) -> Result<Vec<&'t str>, EvalError> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for captures in self.captures(text) {
            let found = captures?.range();
            if found.end > 0 {
                pieces.push(&text[start..found.start]);
                check_size(size_of_val(pieces.as_slice()))?;
                start = found.end;
            }
        }
        pieces.push(&text[start..]);
        while !text.is_empty() && pieces.last() == Some(&"") {
            pieces.pop();
        }
        Ok(pieces)
    }

    fn engines(&self, text: &str) -> &Engines {
        let is_plain = || match self.looks_inside {
            true => !text.is_empty() && !text.ends_with('\n') && text.is_ascii() && !text.contains('\r'),
            false => !text.ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']),
        };
        self.plain.as_ref().filter(|_| is_plain()).unwrap_or(&self.exact)
    }
}

fn gave_up(_: fancy_regex::Error) -> EvalError {
    EvalError::new(format!(
        "the regex backtracks too much on this text (over {MAX_BACKTRACKS} times, or a million characters deep)"
    ))
}
