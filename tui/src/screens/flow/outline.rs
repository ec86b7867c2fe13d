//! The flow as rows.

use ratatui::layout::Rect;
use sluicegate_protocol::Id;

use super::Focus;
use crate::actions::Action;
use crate::input::{Gesture, Mouse};
use crate::mirror::Mirror;
use crate::view::Context;
use crate::widgets::{Column, Paint, Table};

#[derive(Default)]
pub struct Outline {
    table: Table<Id>,
}

impl Outline {
    pub fn refresh(&mut self, focus: &mut Focus, mirror: &Mirror) {
        self.table.set_rows(focus.nodes(mirror).into_iter().cloned().collect());
        match &focus.selected {
            Some(id) => self.table.select(id.clone()),
            None => self.table.select_index(0),
        }
        focus.selected = focus.selected.take().or(self.table.selected().cloned());
    }

    pub fn act(&mut self, action: Action, focus: &mut Focus, _cx: &mut Context) -> bool {
        let moved = self.table.act(action);
        if moved {
            focus.selected = self.table.selected().cloned();
        }
        moved
    }

    pub fn mouse(&mut self, mouse: Mouse, focus: &mut Focus) -> Option<Gesture> {
        let gesture = self.table.mouse(mouse)?;
        focus.selected = self.table.selected().cloned();
        Some(gesture)
    }

    pub fn draw(&mut self, paint: &mut Paint, area: Rect, focus: &Focus) {
        let (mirror, rows) = (paint.mirror, self.table.rows().to_vec());
        self.table.set_marks(focus.marks.clone());
        let columns = [Column::text("COMPONENT", 10, 40)];
        self.table.draw(paint, area, &columns, |row, _| vec![mirror.name(&rows[row]).to_owned().into()]);
    }
}
