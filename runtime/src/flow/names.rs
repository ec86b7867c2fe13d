//! What may name an item or a parameter, and guesses at misspelt names.

const MAX_NAME: usize = 128;

pub fn check_id(id: &str) -> Result<(), String> {
    if is_name(id, "-_.") && !id.starts_with('-') {
        return Ok(());
    }
    Err(format!(
        "{id:?} cannot be an ID; use up to {MAX_NAME} letters, digits, \"-\", \"_\" and \".\", not starting with \"-\""
    ))
}

pub fn check_parameter_name(name: &str) -> Result<(), String> {
    if is_name(name, "-_. ") && name.trim() == name {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name a parameter; use up to {MAX_NAME} letters, digits, \"-\", \"_\", \".\" and inner spaces"
    ))
}

fn is_name(text: &str, marks: &str) -> bool {
    (1..=MAX_NAME).contains(&text.chars().count())
        && text.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
}

/// What stands for a parameter where IDs are listed, as in problems and plans.
pub fn parameter_id(name: &str) -> String {
    format!("#{{{name}}}")
}

pub fn parameter_of(id: &str) -> Option<&str> {
    id.strip_prefix("#{")?.strip_suffix('}')
}

/// Suggests the known name closest to `typed`, if one is close.
pub fn did_you_mean<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let plain = |text: &str| -> String {
        text.chars().take(MAX_NAME).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    let typed = plain(typed);
    let distance = |name: &str| {
        let name = plain(name);
        let slips = strsim::osa_distance(&typed, &name);
        let shorter = typed.len().min(name.len());
        let is_part = shorter >= 4 && (name.contains(&typed) || typed.contains(&name));
        (slips <= (shorter / 4).max(1) || is_part).then_some(slips)
    };
    let close = known.into_iter().filter_map(|name| Some((distance(name.as_ref())?, name)));
    let (_, name) = close.min_by_key(|(distance, _)| *distance)?;
    Some(format!("did you mean {:?}?", name.as_ref()))
}
