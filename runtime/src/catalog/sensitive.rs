//! Which values are sensitive, and keeping them out of messages.

use std::cmp::Reverse;

use crate::engine::About;
use crate::expression::parameter_references;

/// What people see in place of a sensitive value.
pub const STARS: &str = "********";

const TELLING_WORDS: [&str; 8] =
    ["passw", "passphrase", "secret", "token", "apikey", "accesskey", "accountkey", "jaasconfig"];

/// Where no descriptor knows the property, as for an unknown type or a misspelt key, its name decides.
pub fn is_sensitive(about: Option<&About>, key: &str) -> bool {
    match about.and_then(|about| about.property(key).copied().or(about.user_defined)) {
        Some(property) => property.sensitive,
        None => {
            let letters = key.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
            TELLING_WORDS.iter().any(|word| letters.contains(word))
        }
    }
}

/// The value is one `#{name}`, and so gives nothing away.
pub fn is_reference(value: &str) -> bool {
    let inner = value.strip_prefix("#{").and_then(|rest| rest.strip_suffix('}'));
    inner.is_some_and(|name| !name.contains(['{', '}'])) && !parameter_references(value).is_empty()
}

/// Takes sensitive values out of text.
#[derive(Clone, Default)]
pub struct Mask {
    /// The longest first, since one may contain another.
    spellings: Vec<String>,
}

impl Mask {
    /// Messages shorten long values to no fewer characters than this.
    const PREFIX: usize = 24;
    /// Shorter values are masked only as whole words, or no message would stay legible.
    const DISTINCTIVE: usize = 6;

    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let debug = format!("{value:?}");
        let flat = value.replace(char::is_control, " ");
        let prefix = |length| flat.chars().take(length).collect();
        let spellings =
            [value.to_owned(), debug[1..debug.len() - 1].to_owned(), prefix(60), prefix(Self::PREFIX)];
        self.extend(spellings.into_iter().chain([flat.clone()]));
    }

    pub fn include(&mut self, other: &Self) {
        self.extend(other.spellings.iter().cloned());
    }

    fn extend(&mut self, spellings: impl Iterator<Item = String>) {
        self.spellings.extend(spellings.filter(|spelling| !spelling.is_empty()));
        self.spellings.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        self.spellings.dedup();
    }

    pub fn hide(&self, text: &mut String) {
        for spelling in &self.spellings {
            let in_word = |at: usize| {
                text[..at].ends_with(char::is_alphanumeric)
                    || text[at + spelling.len()..].starts_with(char::is_alphanumeric)
            };
            let found = text.match_indices(spelling).map(|(at, _)| at);
            let found: Vec<usize> =
                found.filter(|at| spelling.len() >= Self::DISTINCTIVE || !in_word(*at)).collect();
            for at in found.into_iter().rev() {
                text.replace_range(at..at + spelling.len(), STARS);
            }
        }
    }

    pub fn hidden(&self, mut text: String) -> String {
        self.hide(&mut text);
        text
    }
}
