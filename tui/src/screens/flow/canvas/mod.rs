//! The flow as boxes and lines, which pans and zooms.

mod boxes;
mod hold;
mod lines;
mod pointer;
mod sheet;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::rc::Rc;

use ratatui::layout::{Margin, Position, Rect, Size};
use ratatui::text::Line;
use sluicegate_protocol::{ComponentState, Id};

use self::hold::Hold;
use self::pointer::Drag;
pub use self::pointer::Intent;
use self::sheet::Sheet;
use super::Focus;
use crate::actions::Action;
use crate::geometry::{Area, Graph, Heading, Part, Point, Scale, Scene, Zoom};
use crate::mirror::Mirror;
use crate::theme::Role;
use crate::widgets::{Paint, text};

pub struct Canvas {
    /// Whether the Flow screen shows this or the outline.
    pub shown: bool,
    /// The operator chose `shown`, so it no longer depends on what fits.
    chosen: bool,
    /// The screen size for which `shown` was decided.
    fitted: Option<Size>,
    /// The mirror's generation and the group that `graph` was made from.
    source: (u64, Option<Id>),
    graph: Rc<Graph>,
    /// Of `graph`, or of the draft while something is held.
    scene: Scene,
    /// Where it was last drawn, and the scene's cell in that area's corner.
    view: Rect,
    origin: Point,
    needs_centring: bool,
    /// The selection that has been scrolled into view.
    followed: Option<Id>,
    hold: Option<Hold>,
    drag: Option<Drag>,
    /// The filter that `matches` answers.
    searched: String,
    matches: HashSet<Id>,
    /// What is invalid, failing, full or the cause of a stall, and the groups that hold those.
    troubled: HashSet<Id>,
}

impl Default for Canvas {
    fn default() -> Self {
        let graph = Rc::new(Graph::default());
        Self {
            shown: false,
            chosen: false,
            fitted: None,
            source: (0, None),
            scene: Scene::new(Rc::clone(&graph), Zoom::Cards, Scale::CARDS, &[], None),
            graph,
            view: Rect::ZERO,
            origin: Point::default(),
            needs_centring: true,
            followed: None,
            hold: None,
            drag: None,
            searched: String::new(),
            matches: HashSet::new(),
            troubled: HashSet::new(),
        }
    }
}

impl Canvas {
    /// The group's graph, with any rearrangement that is on its way to the runtime.
    pub fn graph(&self) -> &Rc<Graph> {
        &self.graph
    }

    pub fn show(&mut self, shown: bool) {
        (self.shown, self.chosen, self.followed) = (shown, true, None);
    }

    /// Shows a rearrangement before the runtime has confirmed it.
    pub fn assume(&mut self, graph: Graph) {
        self.graph = Rc::new(graph);
        self.rebuild(self.scene.zoom);
    }

    /// Goes back to what the flow states, at the next refresh.
    pub fn doubt(&mut self) {
        self.source.0 = 0;
    }

    pub fn centre(&mut self) {
        self.needs_centring = true;
    }

    pub fn refresh(&mut self, focus: &mut Focus, mirror: &Mirror) {
        let is_stale = (self.source.0, &self.source.1) != (mirror.generation, &focus.group);
        if is_stale {
            self.load(focus, mirror);
        }
        self.troubled = troubled(mirror)
            .flat_map(|id| std::iter::once(id).chain(mirror.ancestors(id)))
            .cloned()
            .collect();
        let is_new_search = self.searched != focus.filter;
        if is_stale || is_new_search {
            self.search(focus, mirror);
        }
        if !self.shown {
            return;
        }
        if is_new_search && !focus.selected.as_ref().is_some_and(|id| self.matches.contains(id)) {
            self.next_match(focus);
        }
        if self.selected(focus).is_none() {
            focus.selected = self.reading_order().first().map(|&node| self.graph.nodes[node].id.clone());
        }
    }

    fn load(&mut self, focus: &mut Focus, mirror: &Mirror) {
        let was_at = self.selected(focus).map(|part| self.scene.area_of(part).centre());
        let has_left = self.source.1 != focus.group;
        self.source = (mirror.generation, focus.group.clone());
        let graph = Rc::new(Graph::of(mirror.flow(), focus.group.as_deref()));
        if has_left {
            (self.fitted, self.hold, self.drag, self.needs_centring) = (None, None, None, true);
        } else if graph.is_automatic() && graph != self.graph {
            self.needs_centring = true;
        }
        self.graph = graph;
        self.rebuild(if has_left { Zoom::Cards } else { self.scene.zoom });
        if let Some(was_at) = was_at.filter(|_| self.shown && !has_left && self.selected(focus).is_none()) {
            let boxes = self.graph.nodes.iter().zip(&self.scene.boxes);
            focus.selected =
                boxes.min_by_key(|(_, area)| area.centre().distance(was_at)).map(|(node, _)| node.id.clone());
        }
    }

    fn rebuild(&mut self, zoom: Zoom) {
        let (graph, yielding) = match &self.hold {
            Some(hold) => hold.draft(&self.graph, self.scene.scale),
            None => (Rc::clone(&self.graph), Vec::new()),
        };
        let scale = zoom.scale(&self.graph, (self.view.width.into(), self.view.height.into()));
        self.scene = Scene::new(graph, zoom, scale, &yielding, Some(&self.scene));
    }

    fn search(&mut self, focus: &Focus, mirror: &Mirror) {
        self.searched.clone_from(&focus.filter);
        self.matches.clear();
        if focus.filter.is_empty() {
            return;
        }
        let found = |id: &str, name: &str, more: &str| text::matches(&focus.filter, &[id, name, more]);
        let nodes = self.graph.nodes.iter().filter(|node| found(&node.id, &node.name, &node.type_name));
        let within = mirror
            .status()
            .components
            .iter()
            .filter(|item| found(&item.id, mirror.name(&item.id), &item.type_name));
        let groups = within.filter_map(|item| focus.stand_in(&item.id, mirror));
        self.matches.extend(nodes.map(|node| &node.id).chain(groups).cloned());
    }

    fn reading_order(&self) -> Vec<usize> {
        let mut nodes: Vec<usize> = (0..self.scene.boxes.len()).collect();
        nodes.sort_by_key(|&node| (self.scene.boxes[node].y, self.scene.boxes[node].x));
        nodes
    }

    fn next_match(&self, focus: &mut Focus) {
        let ids: Vec<&Id> = self.reading_order().into_iter().map(|node| &self.graph.nodes[node].id).collect();
        let after =
            ids.iter().position(|id| Some(*id) == focus.selected.as_ref()).map_or(0, |index| index + 1);
        if let Some(&id) = ids[after..].iter().chain(&ids[..after]).find(|id| self.matches.contains(**id)) {
            focus.selected = Some(id.clone());
        }
    }

    fn selected(&self, focus: &Focus) -> Option<Part> {
        self.scene.part(focus.selected.as_ref()?)
    }

    /// Returns whether the action is the canvas's.
    pub fn act(&mut self, action: Action, focus: &mut Focus) -> bool {
        let (columns, rows) = (i32::from(self.view.width / 2), i32::from(self.view.height / 2));
        let selected = self.selected(focus);
        let next = match action {
            Action::First => self.reading_order().first().copied().map(Part::Node),
            Action::Last => self.reading_order().last().copied().map(Part::Node),
            Action::Upstream => selected.and_then(|part| self.upstream(part)),
            Action::Downstream => selected.and_then(|part| self.downstream(part)),
            Action::NextConnection => selected.and_then(|part| self.next_connection(part)),
            _ if let Some(heading) = heading(action) => {
                selected.and_then(|part| self.scene.neighbour(part, heading, true))
            }
            _ => {
                match action {
                    Action::PageUp => self.pan(0, -rows),
                    Action::PageDown => self.pan(0, rows),
                    Action::PanLeft => self.pan(-columns, 0),
                    Action::PanRight => self.pan(columns, 0),
                    Action::ZoomIn => self.zoom(self.scene.zoom.closer()),
                    Action::ZoomOut => self.zoom(self.scene.zoom.further()),
                    Action::Centre => self.centre(),
                    Action::NextMatch => self.next_match(focus),
                    _ => return false,
                }
                return true;
            }
        };
        focus.selected = next.map(|part| self.scene.id(part).to_owned()).or(focus.selected.take());
        self.followed = None;
        true
    }

    fn upstream(&self, part: Part) -> Option<Part> {
        let edges = &self.graph.edges;
        match part {
            Part::Edge(edge) => Some(Part::Node(edges[edge].from)),
            Part::Node(node) => {
                edges.iter().position(|edge| edge.to == Some(node) && !edge.is_loop()).map(Part::Edge)
            }
        }
    }

    fn downstream(&self, part: Part) -> Option<Part> {
        let edges = &self.graph.edges;
        match part {
            Part::Edge(edge) => edges[edge].to.map(Part::Node),
            Part::Node(node) => {
                edges.iter().position(|edge| edge.from == node && !edge.is_loop()).map(Part::Edge)
            }
        }
    }

    /// Goes round a box and the connections that leave it, including any that have no room to be drawn.
    fn next_connection(&self, part: Part) -> Option<Part> {
        let edges = &self.graph.edges;
        let (source, first) = match part {
            Part::Node(node) => (node, 0),
            Part::Edge(edge) => (edges[edge].from, edge + 1),
        };
        (first..edges.len())
            .find(|&edge| edges[edge].from == source)
            .map(Part::Edge)
            .or(Some(Part::Node(source)))
    }

    fn zoom(&mut self, zoom: Zoom) {
        if zoom != self.scene.zoom {
            self.rebuild(zoom);
            (self.chosen, self.needs_centring) = (true, true);
        }
    }

    /// Stops before the flow has left the view altogether.
    fn pan(&mut self, columns: i32, rows: i32) {
        let view = self.visible();
        let limits = self.scene.bounds().grown(view.width / 4, view.height / 4);
        let centre = view.centre();
        let wanted = limits.union(Area::cell(centre)).nearest(centre.shifted(columns, rows));
        self.origin = self.origin.shifted(wanted.x - centre.x, wanted.y - centre.y);
    }

    fn visible(&self) -> Area {
        Area::new(self.origin, (self.view.width.into(), self.view.height.into()))
    }

    fn cell_at(&self, at: Position) -> Point {
        self.origin
            .shifted(i32::from(at.x) - i32::from(self.view.x), i32::from(at.y) - i32::from(self.view.y))
    }

    /// The screen cell just below the selection, for a menu.
    pub fn anchor(&self, focus: &Focus) -> Option<Position> {
        let area = self.scene.area_of(self.selected(focus).filter(|_| self.shown)?);
        let cell = self.visible().nearest(Point::new(area.x + 2, area.bottom()));
        Some(Position::new(
            self.view.x + (cell.x - self.origin.x) as u16,
            self.view.y + (cell.y - self.origin.y) as u16,
        ))
    }

    fn fits(&mut self) -> bool {
        let view = self.visible();
        let is_within = |bounds: Area| bounds.width <= view.width && bounds.height <= view.height;
        is_within(self.scene.bounds()) && {
            self.scene.reveal(self.scene.bounds());
            is_within(self.scene.bounds())
        }
    }

    /// Takes the space that it would be drawn in. On entering a group or resizing the screen, and never
    /// in the middle of editing, decides whether it shows. Returns whether that has changed.
    pub fn fit(&mut self, view: Rect, screen: Size) -> bool {
        let was_shown = self.shown;
        self.view = view;
        if self.fitted.replace(screen) != Some(screen) {
            self.needs_centring = true;
            self.rebuild(self.scene.zoom);
            if !self.chosen && self.hold.is_none() {
                self.shown = self.fits();
            }
        }
        self.shown != was_shown
    }

    fn scroll(&mut self, focus: &Focus) {
        let wanted = self.held_area().or(self.selected(focus).map(|part| self.scene.area_of(part)));
        if std::mem::take(&mut self.needs_centring) {
            self.fits();
            let (view, bounds) = (self.visible(), self.scene.bounds());
            let middle = wanted.unwrap_or(bounds).centre();
            let start = |middle: i32, first: i32, length: i32, room: i32| match length <= room {
                true => first - (room - length) / 2,
                false => (middle - room / 2).clamp(first, first + length - room),
            };
            self.origin.x = start(middle.x, bounds.x - 1, bounds.width + 2, view.width);
            self.origin.y = start(middle.y, bounds.y, bounds.height, view.height);
        } else if let Some(area) = wanted.filter(|_| self.followed != focus.selected) {
            let view = self.visible();
            // A margin shows what comes next, but nothing scrolls for it alone.
            if view.union(area) != view {
                let area = area.grown(
                    (view.width - area.width).clamp(0, 16) / 2,
                    (view.height - area.height).clamp(0, 6) / 2,
                );
                self.origin.x = self.origin.x.max(area.right() - view.width).min(area.x);
                self.origin.y = self.origin.y.max(area.bottom() - view.height).min(area.y);
            }
        }
        self.followed.clone_from(&focus.selected);
    }

    /// Draws inside a panel, and on its border.
    pub fn draw(&mut self, paint: &mut Paint, focus: &Focus) {
        self.scroll(focus);
        // Slightly more than shows, so that arrow keys find the connections just out of view.
        self.scene.reveal(self.visible().grown(8, 4));
        let selected = self.selected(focus);
        let mut sheet = Sheet::new(paint, self.view, self.origin);
        self.draw_lines(&mut sheet, focus, selected);
        self.draw_boxes(&mut sheet, focus, selected);
        self.draw_captions(&mut sheet, focus, selected);
        self.draw_drag(&mut sheet);
        self.draw_border(paint);
    }

    fn draw_border(&self, paint: &mut Paint) {
        let (theme, view, panel) = (paint.theme, self.visible(), self.view.outer(Margin::new(1, 1)));
        if self.view.is_empty() {
            return;
        }
        let outside = self.scene.boxes.iter().filter(|area| !area.overlaps(view)).count();
        let mut words = Vec::new();
        words.extend(self.is_holding().then(|| "arrows move, HJKL further".to_owned()));
        words.extend((!self.searched.is_empty()).then(|| {
            format!("{} found, {} next", self.matches.len(), paint.keymap.label(Action::NextMatch))
        }));
        words.extend((outside > 0).then(|| format!("{outside} out of view")));
        let keys = [Action::ZoomIn, Action::ZoomOut].map(|action| paint.keymap.label(action));
        words.push(format!("{} {}", keys.join("/"), self.scene.zoom.word()));
        let words = theme.span(Role::Muted, format!(" {} ", words.join(" · ")));
        paint.on_border(panel, self.view.bottom(), Line::from(words).right_aligned());

        let nodes = (0..self.scene.boxes.len()).map(Part::Node);
        let parts = nodes.chain((0..self.scene.shapes.len()).map(Part::Edge));
        let mut sheet = Sheet::new(paint, panel, self.origin.shifted(-1, -1));
        for part in parts.filter(|&part| self.troubled.contains(self.scene.id(part))) {
            let area = self.scene.area_of(part);
            if !area.overlaps(view) {
                sheet.put(view.grown(1, 1).nearest(area.centre()), "!", Role::Error);
            }
        }
    }
}

fn heading(action: Action) -> Option<Heading> {
    match action {
        Action::Up => Some(Heading::Up),
        Action::Down => Some(Heading::Down),
        Action::Left => Some(Heading::Left),
        Action::Right => Some(Heading::Right),
        _ => None,
    }
}

fn troubled(mirror: &Mirror) -> impl Iterator<Item = &Id> {
    let status = mirror.status();
    let broken =
        status.components.iter().filter(|item| item.state == ComponentState::Invalid || item.fault.is_some());
    let full = status.connections.iter().filter(|queue| queue.fill() >= 1.0);
    let causes = status.stalls.iter().filter(|stall| stall.blocking).map(|stall| &stall.cause);
    broken.map(|item| &item.id).chain(full.map(|queue| &queue.id)).chain(causes)
}
