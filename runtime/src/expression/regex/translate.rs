//! Rewrites a Java pattern for `fancy-regex`. Flags are applied here rather than passed on, because each of them
//! means something slightly different in Rust.

use super::classes;
use crate::expression::{MAX_NESTING, quoted};

const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const NOT_INSIDE_CRLF: &str = r"(?!(?<=\r)\n)";

pub(super) struct Translation {
    pub(super) pattern: String,
    /// Whether it has `\b`, `\B` or the multiline flag.
    pub(super) looks_inside: bool,
    pub(super) groups: Vec<Option<String>>,
}

/// With `plain`, the result is right only for the texts that `JavaRegex` calls plain.
pub(super) fn translate(pattern: &str, plain: bool) -> Result<Translation, String> {
    let mut translator =
        Translator { rest: pattern, plain, looks_inside: false, flags: Flags::default(), groups: Vec::new() };
    let pattern = translator.alternatives(0)?;
    if !translator.rest.is_empty() {
        return Err("a ) closes no group".into());
    }
    Ok(Translation { pattern, looks_inside: translator.looks_inside, groups: translator.groups })
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    unicode_classes: bool,
    multiline: bool,
    dot_all: bool,
    unix_lines: bool,
    comments: bool,
}

/// What an escape stands for, inside a class or outside.
enum Member {
    Character(char),
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    plain: bool,
    looks_inside: bool,
    flags: Flags,
    groups: Vec<Option<String>>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str, String> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or_else(|| format!("a {end} is missing"))?;
        Ok(taken)
    }

    /// What follows `\Q`.
    fn quotation(&mut self) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
        taken
    }

    fn skip_comments(&mut self) {
        while self.flags.comments {
            self.rest = self.rest.trim_ascii_start();
            if !self.take("#") {
                break;
            }
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        }
    }

    /// Reads up to a closing parenthesis or the end.
    fn alternatives(&mut self, depth: usize) -> Result<String, String> {
        let mut result = String::new();
        loop {
            self.skip_comments();
            if self.rest.starts_with(')') {
                return Ok(result);
            }
            let Some(character) = self.next() else { return Ok(result) };
            let atom = match character {
                '|' => {
                    result.push('|');
                    continue;
                }
                '(' => match self.group(depth + 1)? {
                    Some(group) => group,
                    None => continue,
                },
                '\\' if self.take("Q") => {
                    let mut characters = self.quotation().chars();
                    let Some(last) = characters.next_back() else { continue };
                    result.extend(characters.map(|character| self.literal(character)));
                    self.literal(last)
                }
                '\\' => self.escape()?,
                '[' => {
                    let class = self.class(depth + 1)?;
                    if self.flags.ignore_case && self.flags.unicode_case {
                        format!("(?i:{class})")
                    } else {
                        class
                    }
                }
                '.' if self.flags.dot_all => "(?s:.)".into(),
                '.' if self.flags.unix_lines => r"[^\n]".into(),
                '.' => format!("[^{LINE_END}]"),
                '^' => self.line_start(),
                // The common `(?s)(^.*$)` always runs to the end, so it needs no backtracking, however long the text.
                '$' if result.ends_with("(?s:.)*") && self.rest.chars().all(|c| c == ')') => r"\z".into(),
                '$' => self.line_end(self.flags.multiline),
                '*' | '+' | '?' | '{' => {
                    return Err(format!(
                        r"{character} has nothing to repeat; write \{character} for the character"
                    ));
                }
                _ => self.literal(character),
            };
            result.push_str(&self.repeated(atom)?);
        }
    }

    fn repeated(&mut self, mut atom: String) -> Result<String, String> {
        self.skip_comments();
        if self.take("{") {
            let bounds = self.until('}')?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
            let bound = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
            match (bound(least), if most.is_empty() { Some(u32::MAX) } else { bound(most) }) {
                (Some(least), Some(most)) if least <= most => atom.extend(["{", bounds, "}"]),
                _ => return Err(r"a { starts no repetition; write \{ for the character".into()),
            }
        } else if self.rest.starts_with(['*', '+', '?']) {
            atom.extend(self.next());
        } else {
            return Ok(atom);
        }
        if self.rest.starts_with(['+', '?']) {
            atom.extend(self.next());
        }
        Ok(atom)
    }

    /// `None` for a group that only sets flags.
    fn group(&mut self, depth: usize) -> Result<Option<String>, String> {
        check_depth(depth)?;
        let outer = self.flags;
        let opening = if let Some(kind) =
            ["?:", "?=", "?!", "?>", "?<=", "?<!"].into_iter().find(|kind| self.take(kind))
        {
            kind
        } else if self.take("?<") {
            let name = self.until('>')?;
            let well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric());
            if !well_formed || self.group_number(name).is_some() {
                return Err(format!(
                    "the group name {} is taken, or not of letters and digits",
                    quoted(name)
                ));
            }
            self.groups.push(Some(name.to_owned()));
            ""
        } else if self.take("?") {
            self.read_flags();
            match self.next() {
                Some(')') => return Ok(None),
                Some(':') => "?:",
                _ => return Err("a (? starts no group that Java knows".into()),
            }
        } else {
            self.groups.push(None);
            ""
        };
        let inner = self.alternatives(depth)?;
        self.flags = outer;
        if self.take(")") { Ok(Some(format!("({opening}{inner})"))) } else { Err("a ) is missing".into()) }
    }

    fn group_number(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
    }

    fn read_flags(&mut self) {
        let mut on = true;
        loop {
            match self.rest.as_bytes().first() {
                Some(b'-') if on => on = false,
                Some(b'i') => self.flags.ignore_case = on,
                Some(b'u') => self.flags.unicode_case = on,
                Some(b'U') => (self.flags.unicode_classes, self.flags.unicode_case) = (on, on),
                Some(b'm') => (self.flags.multiline, self.looks_inside) = (on, true),
                Some(b's') => self.flags.dot_all = on,
                Some(b'd') => self.flags.unix_lines = on,
                Some(b'x') => self.flags.comments = on,
                _ => return,
            }
            self.next();
        }
    }

    fn line_start(&self) -> String {
        match self.flags {
            Flags { multiline: false, .. } => r"\A".into(),
            _ if self.plain => "(?m:^)".into(),
            Flags { unix_lines: true, .. } => r"(?:(?m:^)(?!\z))".into(),
            _ => format!(r"(?:(?<![^{LINE_END}]){NOT_INSIDE_CRLF}(?!\z))"),
        }
    }

    fn line_end(&self, multiline: bool) -> String {
        match (multiline, self.plain, self.flags.unix_lines) {
            (false, true, _) => r"\z".into(),
            (false, false, true) => r"(?=\n?\z)".into(),
            (false, false, false) => format!(r"(?:(?=(?:\r\n|[{LINE_END}])?\z){NOT_INSIDE_CRLF})"),
            (true, false, false) => format!("(?:(?![^{LINE_END}]){NOT_INSIDE_CRLF})"),
            (true, ..) => "(?m:$)".into(),
        }
    }

    fn literal(&self, character: char) -> String {
        match self.flags {
            Flags { ignore_case: true, unicode_case: true, .. } => format!("(?i:{})", spell(character)),
            Flags { ignore_case: true, .. } if character.is_ascii_alphabetic() => {
                format!("[{}]", self.range(character, character))
            }
            _ => spell(character),
        }
    }

    /// Without `(?u)`, only ASCII letters have another case.
    fn range(&self, first: char, last: char) -> String {
        let mut members = format!("{}-{}", spell(first), spell(last));
        if self.flags.ignore_case {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            members.extend(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        }
        members
    }

    fn escape(&mut self) -> Result<String, String> {
        const WORD: &str = "[0-9A-Za-z_]";
        let letter = self.next().ok_or("it ends in a lone backslash")?;
        self.looks_inside |= matches!(letter, 'b' | 'B');
        Ok(match letter {
            'A' | 'z' | 'G' => format!(r"\{letter}"),
            'Z' => self.line_end(false),
            'b' | 'B' if self.plain || self.flags.unicode_classes => format!(r"\{letter}"),
            'b' => format!("(?:(?<={WORD})(?!{WORD})|(?<!{WORD})(?={WORD}))"),
            'B' => format!("(?:(?<={WORD})(?={WORD})|(?<!{WORD})(?!{WORD}))"),
            'R' => format!(r"(?:\r\n|[\x0b\x0c{LINE_END}])"),
            'k' if self.take("<") => {
                let name = self.until('>')?;
                self.back_reference(
                    self.group_number(name).ok_or_else(|| format!("no group is named {}", quoted(name)))?,
                )
            }
            '1'..='9' => {
                let mut group = letter as usize - '0' as usize;
                while let Some(digit @ b'0'..=b'9') = self.rest.bytes().next()
                    && group * 10 + usize::from(digit - b'0') <= self.groups.len()
                {
                    group = group * 10 + usize::from(digit - b'0');
                    self.next();
                }
                self.back_reference(group)
            }
            _ => match self.escaped_member(letter)? {
                Member::Character(character) => self.literal(character),
                Member::Class(class) => class,
            },
        })
    }

    fn back_reference(&self, group: usize) -> String {
        format!(r"(?{}:\{group})", if self.flags.ignore_case { "i" } else { "" })
    }

    fn escaped_member(&mut self, letter: char) -> Result<Member, String> {
        let class = |members: &str| {
            Member::Class(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
        };
        if let Some(members) = classes::shorthand(letter.to_ascii_lowercase(), self.flags.unicode_classes) {
            return Ok(class(members));
        }
        let code = match letter {
            'p' | 'P' => {
                let name = if self.take("{") {
                    self.until('}')?.to_owned()
                } else {
                    self.next().into_iter().collect()
                };
                let members = classes::property(&name, self.flags.unicode_classes, self.flags.ignore_case);
                return Ok(class(
                    &members.ok_or_else(|| format!("the class {} is not known", quoted(&name)))?,
                ));
            }
            't' => Some(0x09),
            'n' => Some(0x0a),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            'a' => Some(0x07),
            'e' => Some(0x1b),
            'c' => self.next().map(|character| u32::from(character) ^ 0x40),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.digits(self.rest.chars().take(most).take_while(|c| c.is_digit(8)).count(), 8)
            }
            'x' if self.take("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'x' => self.digits(2, 16),
            'u' => match self.digits(4, 16) {
                Some(high @ 0xd800..0xdc00) if self.take(r"\u") => {
                    let low = self.digits(4, 16).filter(|low| (0xdc00..0xe000).contains(low));
                    low.map(|low| 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00))
                }
                code => code,
            },
            _ if letter.is_ascii_alphanumeric() => None,
            _ => Some(letter.into()),
        };
        code.and_then(char::from_u32)
            .map(Member::Character)
            .ok_or_else(|| format!(r"the escape \{letter} is not valid"))
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count)?;
        u32::from_str_radix(digits, radix).ok()
    }

    /// Reads what follows a `[`.
    fn class(&mut self, depth: usize) -> Result<String, String> {
        check_depth(depth)?;
        let mut result = String::from(if self.take("^") { "[^" } else { "[" });
        let empty = result.len();
        loop {
            self.skip_comments();
            if result.len() > empty && self.take("]") {
                return Ok(result + "]");
            } else if self.take("[") {
                result.push_str(&self.class(depth + 1)?);
            } else if self.take("&&") {
                result.push_str("&&");
            } else if self.take(r"\Q") {
                result.extend(self.quotation().chars().map(|character| self.range(character, character)));
            } else {
                match self.member()? {
                    Member::Class(class) => result.push_str(&class),
                    Member::Character(first) => {
                        let last = self.range_end(first)?;
                        result.push_str(&self.range(first, last));
                    }
                }
            }
        }
    }

    fn range_end(&mut self, first: char) -> Result<char, String> {
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.take("-") {
            return Ok(first);
        }
        match self.member()? {
            Member::Character(last) if first <= last => Ok(last),
            _ => Err("a range of characters runs backwards or ends in a class".into()),
        }
    }

    fn member(&mut self) -> Result<Member, String> {
        let escaped = self.take(r"\");
        let character = self.next().ok_or("a ] is missing")?;
        if escaped { self.escaped_member(character) } else { Ok(Member::Character(character)) }
    }
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_NESTING { Err(format!("it is nested more than {MAX_NESTING} deep")) } else { Ok(()) }
}

fn spell(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        character.into()
    } else {
        format!(r"\x{{{:x}}}", u32::from(character))
    }
}
