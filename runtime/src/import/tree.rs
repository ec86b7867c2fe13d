//! Forgiving access to a parsed file: whatever is absent, or of another shape, reads as nothing.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Node<'a>(&'a Value);

impl<'a> Node<'a> {
    pub fn new(value: &'a Value) -> Self {
        Self(value)
    }

    /// Follows a path such as `config/comments`, in any letter case. Of `a|b`, the first that exists.
    pub fn at(self, paths: &str) -> Self {
        let step = |value: &'a Value, key: &str| {
            let keys = value.as_object()?;
            keys.iter().find(|(known, _)| known.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value)
        };
        let mut found = paths.split('|').filter_map(|path| path.split('/').try_fold(self.0, step));
        Self(found.find(|value| !value.is_null() && value.as_str() != Some("")).unwrap_or(&Value::Null))
    }

    pub fn has(self, paths: &str) -> bool {
        !self.at(paths).0.is_null()
    }

    /// Exactly as written, under exactly this key. No value differs from the empty one.
    pub fn value_of(self, key: &str) -> Option<String> {
        Self(self.0.get(key)?).value()
    }

    pub fn value(self) -> Option<String> {
        match self.0 {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            // MiNiFi C++ writes a property with several values as a list of `value:` entries.
            Value::Array(_) => Some(self.items().filter_map(Self::value).collect::<Vec<_>>().join(","))
                .filter(|all| !all.is_empty()),
            Value::Object(_) => self.value_of("value"),
            other => Some(other.to_string()),
        }
    }

    /// Trimmed, and never empty.
    pub fn text(self, paths: &str) -> Option<String> {
        self.at(paths).value().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn number(self, paths: &str) -> Option<f64> {
        self.text(paths)?.parse().ok()
    }

    pub fn is(self, paths: &str, word: &str) -> bool {
        self.text(paths).is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    /// XML cannot tell a list of one from its item.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = match self.0 {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        items.iter().filter(|item| !item.is_null()).map(Self)
    }

    /// The items at a path that have keys.
    pub fn list(self, paths: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.at(paths).items().filter(|item| item.0.as_object().is_some_and(|keys| !keys.is_empty()))
    }

    /// The texts at a path, without the empty ones.
    pub fn texts(self, paths: &str) -> Vec<String> {
        self.at(paths).items().filter_map(Self::value).filter(|text| !text.is_empty()).collect()
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.0.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), Self(value)))
    }

    pub fn is_list(self) -> bool {
        self.0.is_array()
    }
}
