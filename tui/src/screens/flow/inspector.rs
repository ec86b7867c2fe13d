//! Everything about the selection, beside or below the flow.

use ratatui::layout::Rect;

use crate::widgets::Paint;

/// Draws the inspector if there is room, and returns what is left for the flow.
pub fn draw(_paint: &mut Paint, area: Rect, _selected: Option<&str>) -> Rect {
    area
}
