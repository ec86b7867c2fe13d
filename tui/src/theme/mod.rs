//! Styles by role. Views never name a colour, and never let colour alone carry a meaning.

pub mod glyph;

use std::collections::BTreeMap;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::config::from_toml;

macro_rules! roles {
    ($($role:ident $name:literal $default:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role { $($role,)* }

        /// Each role's name in a theme file, and its style where the theme has none.
        const ROLES: &[(&str, &str)] = &[$(($name, $default),)*];
    };
}

roles! {
    Text "text" "",
    Muted "muted" "dim",
    Strong "strong" "bold",
    Accent "accent" "cyan",
    Heading "heading" "bold",
    Border "border" "dim",
    Focus "focus" "cyan",
    Selection "selection" "reverse",
    Mark "mark" "bold magenta",
    Tab "tab" "bold reverse",
    Key "key" "bold",
    Field "field" "underline",
    Good "good" "green",
    Warning "warning" "yellow",
    Error "error" "bold red",
    Bar "bar" "cyan",
    Edge "edge" "blue",
}

#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    styles: Vec<Style>,
}

impl Default for Theme {
    fn default() -> Self {
        Self { styles: ROLES.iter().map(|(_, style)| parse_style(style).unwrap_or_default()).collect() }
    }
}

impl Theme {
    /// Reads lines such as `error = "bold red on black"`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut theme = Self::default();
        for (name, style) in from_toml::<BTreeMap<String, String>>(text)? {
            let role = ROLES.iter().position(|(known, _)| *known == name);
            let role = role.ok_or(format!("no role is called \"{name}\""))?;
            theme.styles[role] = parse_style(&style).map_err(|problem| format!("{name}: {problem}"))?;
        }
        Ok(theme)
    }

    /// For `NO_COLOR`.
    pub fn colourless() -> Self {
        let plain = |style: Style| Style { fg: None, bg: None, ..style };
        Self { styles: Self::default().styles.into_iter().map(plain).collect() }
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }

    pub fn span(&self, role: Role, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(role))
    }
}

fn parse_style(text: &str) -> Result<Style, String> {
    let colour = |word: &str| word.parse::<Color>().map_err(|_| format!("\"{word}\" is not a colour"));
    let mut style = Style::new();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        style = match word.to_lowercase().as_str() {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "on" => style.bg(colour(words.next().ok_or("\"on\" needs a colour after it")?)?),
            _ => style.fg(colour(word)?),
        };
    }
    Ok(style)
}
