//! The Flow screen: one group of the flow, and an inspector for the selection.

mod focus;
mod inspector;
mod outline;

use ratatui::layout::Rect;
use sluicegate_protocol::Id;

pub use focus::Focus;
use outline::Outline;

use crate::actions::{Action, Place};
use crate::input::{Gesture, Input};
use crate::mirror::Mirror;
use crate::view::{Context, Screen, View};
use crate::widgets::Paint;

#[derive(Default)]
pub struct FlowScreen {
    pub focus: Focus,
    outline: Outline,
}

impl FlowScreen {
    fn open(&mut self, cx: &mut Context) {
        let Some(id) = self.focus.selected.clone() else { return };
        if cx.mirror.is_group(&id) {
            self.focus.enter(Some(id));
        } else if cx.mirror.queue(&id).is_some() {
            cx.go(Screen::Queues, &id, None);
        } else if let Some(component) = cx.mirror.component(&id) {
            cx.go(if component.is_gate { Screen::Gates } else { Screen::Routes }, &id, None);
        }
    }
}

impl View for FlowScreen {
    fn place(&self) -> Option<Place> {
        Some(Place::Outline)
    }

    fn draw(&mut self, paint: &mut Paint, area: Rect) {
        let area = inspector::draw(paint, area, self.focus.selected.as_deref());
        let inside = paint.panel(area, &self.focus.breadcrumbs(paint.mirror), true);
        self.outline.draw(paint, inside, &self.focus);
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> bool {
        let Input::Mouse(mouse) = input else { return false };
        if self.outline.mouse(*mouse, &mut self.focus) == Some(Gesture::DoubleClick) {
            cx.act(Action::Open);
        }
        true
    }

    fn act(&mut self, action: Action, cx: &mut Context) -> bool {
        match action {
            Action::Open => self.open(cx),
            Action::Mark => {
                self.focus.toggle_mark();
                self.outline.act(Action::Down, &mut self.focus, cx);
            }
            Action::Back if !self.focus.marks.is_empty() => self.focus.marks.clear(),
            Action::Back => drop(self.focus.leave(cx.mirror)),
            _ => return self.outline.act(action, &mut self.focus, cx),
        }
        self.refresh(cx);
        true
    }

    fn hints(&self, _mirror: &Mirror) -> Vec<(Action, &'static str)> {
        vec![(Action::Start, "start"), (Action::Stop, "stop"), (Action::Open, "open"), (Action::Mark, "mark")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.focus.prune(cx.mirror);
        self.outline.refresh(&mut self.focus, cx.mirror);
    }

    fn targets(&self, _mirror: &Mirror) -> Vec<Id> {
        self.focus.targets()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.focus.filter)
    }

    fn reveal(&mut self, id: &str, _part: Option<&str>, cx: &mut Context) {
        self.focus.reveal(id, cx.mirror);
    }
}
