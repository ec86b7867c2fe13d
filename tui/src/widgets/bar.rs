//! Shares as bars.

use ratatui::text::Span;

use crate::theme::{Role, Theme};

/// A bar that is empty only at 0 and full only from 1.
pub fn bar(theme: &Theme, role: Role, share: f64, width: u16) -> Vec<Span<'static>> {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let all = usize::from(width) * 8;
    let eighths = ((share * all as f64) as usize).max(usize::from(share > 0.0)).min(all);
    let filled = "█".repeat(eighths / 8) + PARTS[eighths % 8];
    vec![theme.span(role, filled), theme.span(Role::Border, "░".repeat((all - eighths) / 8))]
}

/// How alarming a queue's fill is.
pub fn fill_role(fill: f64) -> Role {
    match fill {
        1.0.. => Role::Error,
        0.8.. => Role::Warning,
        _ => Role::Bar,
    }
}
