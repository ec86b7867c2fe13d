//! The keys that work where the operator is.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use crate::actions::Row;
use crate::input::{Gesture, Input, Key, Mouse};
use crate::theme::Role;
use crate::view::{Context, View};
use crate::widgets::Paint;

const COLUMN: u16 = 72;

pub struct Help {
    rows: Vec<&'static Row>,
    offset: usize,
}

impl Help {
    pub fn new(rows: impl Iterator<Item = &'static Row>) -> Self {
        Self { rows: rows.collect(), offset: 0 }
    }

    fn lines(&self, paint: &Paint) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for section in self.rows.chunk_by(|one, other| one.section == other.section) {
            lines.push(paint.theme.span(Role::Accent, section[0].section).into());
            for row in section {
                let keys: Vec<String> = paint.keymap.keys(row.action).iter().map(Key::to_string).collect();
                let keys = if keys.is_empty() { paint.keymap.label(row.action) } else { keys.join(" ") };
                lines.push(Line::from(vec![
                    paint.theme.span(Role::Key, format!("  {keys:<16} ")),
                    row.help.into(),
                ]));
            }
            lines.push(Line::default());
        }
        lines.pop();
        lines
    }
}

impl View for Help {
    fn draw(&mut self, paint: &mut Paint, area: Rect) {
        let lines = self.lines(paint);
        let columns = (area.width / (COLUMN + 2)).clamp(1, 2);
        let height = lines.len().div_ceil(columns.into()).max(1);
        let inside =
            paint.dialog("Keys", (COLUMN * columns, height as u16), &[("↑↓", "scroll"), ("Esc", "close")]);
        self.offset = self.offset.min(height.saturating_sub(inside.height.into()));
        let areas = Layout::horizontal(vec![Constraint::Fill(1); columns.into()]).split(inside);
        for (area, lines) in areas.iter().zip(lines.chunks(height)) {
            paint.lines(*area, lines.iter().skip(self.offset).cloned());
        }
        paint.scrollbar(inside, self.offset, height);
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> bool {
        let step = match input {
            Input::Key(Key::Down | Key::Char('j'))
            | Input::Mouse(Mouse { gesture: Gesture::ScrollDown, .. }) => 1,
            Input::Key(Key::Up | Key::Char('k')) | Input::Mouse(Mouse { gesture: Gesture::ScrollUp, .. }) => {
                -1
            }
            Input::Key(Key::PageDown | Key::Char(' ')) => 15,
            Input::Key(Key::PageUp) => -15,
            Input::Key(Key::Esc | Key::Enter | Key::Char('q' | '?'))
            | Input::Mouse(Mouse { gesture: Gesture::Press, .. }) => {
                cx.close();
                0
            }
            _ => 0,
        };
        self.offset = self.offset.saturating_add_signed(step);
        true
    }
}
